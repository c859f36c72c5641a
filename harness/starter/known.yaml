# yaml-language-server: $schema=schemas/known.json
# New failures that a release may ship with. A failure's output gives the line to paste here.
