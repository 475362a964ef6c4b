# Three organisations' workers, and a coordinator that submits programs to them. Each mounts only
# its own folder beneath MOOSE_HOME. deploy/demo makes those folders and runs a job.
version: "3.8"

x-confined: &confined
  image: moose-mpc
  user: "${MOOSE_USER:-10001:10001}"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { core: 0 }

x-worker: &worker
  <<: *confined
  command: >-
    moose-worker --choreographer coordinator --certs /etc/moose/certs
    --storage /var/lib/moose/storage --state /var/lib/moose/state
  restart: on-failure
  healthcheck:
    test: moose status --endpoint localhost:50000 --certs /etc/moose/certs --identity $$IDENTITY
    interval: 5s
    timeout: 5s

services:
  alice:
    <<: *worker
    environment: { IDENTITY: alice }
    volumes:
      - ${MOOSE_HOME:?}/alice/certs:/etc/moose/certs:ro
      - ${MOOSE_HOME:?}/alice/data:/var/lib/moose

  bob:
    <<: *worker
    environment: { IDENTITY: bob }
    volumes:
      - ${MOOSE_HOME:?}/bob/certs:/etc/moose/certs:ro
      - ${MOOSE_HOME:?}/bob/data:/var/lib/moose

  carole:
    <<: *worker
    environment: { IDENTITY: carole }
    volumes:
      - ${MOOSE_HOME:?}/carole/certs:/etc/moose/certs:ro
      - ${MOOSE_HOME:?}/carole/data:/var/lib/moose

  # Started by `docker compose run coordinator ARGUMENTS...`, not by `up`.
  coordinator:
    <<: *confined
    profiles: [submit]
    entrypoint: moose --certs /etc/moose/certs --identity coordinator
    volumes:
      - ${MOOSE_HOME:?}/coordinator/certs:/etc/moose/certs:ro
      - ${MOOSE_HOME:?}/coordinator/data:/var/lib/moose
