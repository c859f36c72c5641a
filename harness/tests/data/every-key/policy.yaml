# Has each kind of mapping that a policy can have.
candidate: new
require: [{arch: [amd64, i386], attempts: 3}]
except: {arch: i386, why: not built}
