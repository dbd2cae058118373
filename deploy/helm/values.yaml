# docs/how-to/kubernetes.md explains these.

# Built from deploy/Dockerfile. Give each build a tag of its own.
image: ""
imagePullSecrets: []
# An upgrade stops all the services first if this has changed. By default it is the image. Set it
# to Handrail's version, and an image in which only your tools differ is rolled out pod by pod.
handrailVersion: ""

# Where browsers and agents reach Handrail, with no path.
publicUrl: ""

# The folder /etc/handrail of the review service and the tool runner: handrail.toml, and your
# tools' files, each under its name.
files: {}

# For all three services. Secrets belong in each one's Secret.
settings:
  # Where your ingress controller may be. Narrow it if you can.
  FORWARDED_ALLOW_IPS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16

# Each `secret` names a Secret of yours, whose keys become that service's environment.
gateway:
  secret: handrail-gateway
  replicas: 2
  settings: {}
  resources: {requests: {cpu: 100m, memory: 256Mi}}
review:
  secret: handrail-review
  replicas: 2
  settings: {}
  resources: {requests: {cpu: 250m, memory: 384Mi}}
tools:
  secret: handrail-tools
  replicas: 2
  settings: {}
  resources: {requests: {cpu: 250m, memory: 512Mi}}

migration:
  secret: handrail-migration
  # A container that runs once the services have stopped. If it fails, nothing is migrated.
  backup: {}

ingress:
  enabled: true
  className: ""
  annotations: {}
  tlsSecret: ""
