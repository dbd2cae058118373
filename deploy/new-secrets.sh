#!/bin/sh
# Adds each secret that compose.yaml needs to .env beside it, or to the file named.
# One that is there already stays, since your data may depend on it.
set -eu
umask 077
target=${1:-$(dirname "$0")/.env}
touch "$target"
# An editor may have left the last line without its end.
[ -z "$(tail -c 1 "$target")" ] || echo >>"$target"

hex() { od -An -N32 -tx1 /dev/urandom | tr -d ' \n'; }
key() { head -c 32 /dev/urandom | base64; }
add() {
    if ! grep -Eq "^[^#A-Z_]*$1[[:space:]]*[=:]" "$target"; then
        echo "$1=$2" >>"$target"
        echo "Added $1 to $target"
    fi
}

# Whoever signs in through an identity provider has deleted this one.
[ -s "$target" ] || add HANDRAIL_JWT_SECRET "$(hex)"
for name in POSTGRES_PASSWORD POSTGRES_REVIEW_PASSWORD POSTGRES_TOOLS_PASSWORD \
    RABBITMQ_PASSWORD RABBITMQ_GATEWAY_PASSWORD RABBITMQ_REVIEW_PASSWORD RABBITMQ_TOOLS_PASSWORD \
    HANDRAIL_SERVICE_KEY HANDRAIL_SESSION_SECRET; do
    add "$name" "$(hex)"
done
add HANDRAIL_AUDIT_KEY "$(key)"
add HANDRAIL_CONNECTIONS_KEY "$(key)"
