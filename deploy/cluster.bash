# shellcheck shell=bash
# Sets up the cluster of compose.yaml in a scratch folder, and removes it on exit. To be sourced
# from the repository's root.

declare -A role_of=([alice]=imaging [bob]=lab [carole]=hospital)
workers=(alice bob carole)

MOOSE_HOME=$(mktemp -d)
# The containers run as you, so that you own their files; but never as root.
MOOSE_USER=$(if ((EUID == 0)); then echo 10001:10001; else echo "$(id -u):$(id -g)"; fi)
export MOOSE_HOME MOOSE_USER COMPOSE_PROJECT_NAME=moose$$ COMPOSE_FILE=$PWD/deploy/compose.yaml

compose() {
  if docker compose version >/dev/null 2>&1; then docker compose "$@"; else docker-compose "$@"; fi
}

remove_cluster() {
  local status=$?
  if ((status != 0)); then compose logs --tail 10 >&2 || true; fi
  compose down --remove-orphans --timeout 6 >/dev/null 2>&1 || true
  rm -rf "$MOOSE_HOME"
}
trap remove_cluster EXIT
trap 'exit 1' INT TERM HUP

# Runs a command as one organisation would on its own machine: with its files and no others.
at() {
  local party=$1
  shift
  printf '\n%s$ %s\n' "$party" "$*" >&2
  docker run --rm --network none --user "$MOOSE_USER" --read-only \
    --volume "$MOOSE_HOME/$party/certs:/etc/moose/certs" \
    --volume "$MOOSE_HOME/$party/data:/var/lib/moose" moose-mpc "$@"
}

coordinator() {
  printf '\ncoordinator$ moose %s\n' "$*" >&2
  compose run --rm -T coordinator "$@" </dev/null
}

make_folders() {
  local party
  for party in "${workers[@]}" coordinator; do
    mkdir -p "$MOOSE_HOME/$party"/{certs,data}
    cp examples/screening/score.moose deploy/parties.toml "$MOOSE_HOME/$party/data"
  done
  for party in "${workers[@]}"; do
    cp -r "examples/screening/${role_of[$party]}" "$MOOSE_HOME/$party/data/storage"
  done
  chown -R "$MOOSE_USER" "$MOOSE_HOME"/*
}

# Each party makes its own key. Only certificates travel, and the others pin them.
exchange_certificates() {
  local party other theirs
  for party in "${workers[@]}" coordinator; do
    at "$party" moose certs new /etc/moose/certs "$party"
  done
  for party in "${workers[@]}" coordinator; do
    theirs=()
    for other in "${workers[@]}" coordinator; do
      [[ $other != "$party" ]] || continue
      install -m 0644 "$MOOSE_HOME/$other/certs/$other.crt" "$MOOSE_HOME/$party/data"
      theirs+=("$other.crt")
    done
    at "$party" moose certs pin /etc/moose/certs "${theirs[@]}"
  done
}

start_workers() {
  local party state
  compose up --detach "${workers[@]}"
  for party in "${workers[@]}"; do
    for _ in {1..120}; do
      state=$(docker inspect --format '{{.State.Health.Status}}' "$(compose ps --quiet "$party")")
      [[ $state == starting ]] || break
      sleep 0.5
    done
    echo "$party is $state."
    [[ $state == healthy ]]
  done
}

approve_screening() {
  local party
  at carole moose review score.moose --session parties.toml --as hospital
  for party in "${workers[@]}"; do
    at "$party" moose approve score.moose --session parties.toml --state state
  done
}

# Runs the job, and compares what the hospital learnt with the same computation in the clear.
run_screening() {
  local party results=$MOOSE_HOME/results
  rm -rf "$results" "$MOOSE_HOME/carole/data/storage/flagged.csv"
  coordinator run score.moose --session parties.toml --stats stats.json --timeout 60
  mkdir "$results"
  for party in "${workers[@]}"; do
    ln -s "$MOOSE_HOME/$party/data/storage" "$results/${role_of[$party]}"
  done
  python3 examples/screening/check.py "$results" "$MOOSE_HOME/coordinator/data/stats.json"
}

set_up_cluster() {
  make_folders
  exchange_certificates
  start_workers
  approve_screening
}
