# Failures that a release may ship with. A failure's output gives the line to paste here.
