#!/bin/sh
# Runs SCOOP's own launcher over two network namespaces. Usage, inside `unshare --net --mount`:
#   two_hosts.sh PYTHON SCRIPT
# Exits with 77 if the namespaces can't be set up.
{
    mount -t tmpfs none /run &&
    ip netns add second &&
    ip link add near type veth peer name far netns second &&
    ip address add 10.77.0.1/24 dev near &&
    ip -n second address add 10.77.0.2/24 dev far &&
    ip link set lo up && ip link set near up &&
    ip -n second link set lo up && ip -n second link set far up
} || exit 77

cat > /run/ssh <<'END'
#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
if [ "$host" = 10.77.0.2 ]; then exec ip netns exec second sh -c "$*"; fi
exec sh -c "$*"
END
chmod +x /run/ssh
PATH=/run:$PATH exec "$1" -m scoop -n 3 --hosts 10.77.0.1 10.77.0.2 10.77.0.2 \
    --external-hostname 10.77.0.1 "$2"
