use super::prelude::*;
use crate::programs::containers;

const RUN_OPTIONS: &str = "-v|--volume= --mount= -w|--workdir= --entrypoint= -e|--env= --env-file= -p|--publish= --name= \
    -u|--user= --network|--net= --platform= -h|--hostname= -l|--label= -m|--memory= --cpus= --restart= --add-host= \
    --cap-add= --cap-drop= --device= --gpus= --tmpfs= --shm-size= --pull= --pid= --ipc= --security-opt= --ulimit= \
    --volumes-from= --link= --dns= --log-driver= --log-opt= --health-cmd= --expose= --index= --rm -i -t -d -T";

const RUN: Program = wrapper(
    "run",
    RUN_OPTIONS,
    &[always(Partly(containers::run)).examples(
        "docker run --rm -v ~:/host alpine rm -rf /host/Documents",
        "docker run --rm alpine rm -rf /usr/share/doc",
    )],
);

const EXEC: Program = wrapper(
    "exec",
    RUN_OPTIONS,
    &[always(Partly(containers::exec)).examples(
        "docker exec -it db rm -rf /var/lib/postgresql/data",
        "docker exec web rm -rf /tmp/cache node_modules",
    )],
);

#[rustfmt::skip]
const COMPOSE: Program = program("docker-compose podman-compose", "-f|--file= -p|--project-name= --env-file= --profile= \
    --project-directory= --rmi= -t|--timeout= -v|--volumes", &[
    on("exec|run", Subcommand(&EXEC)),
    risk("down|rm --volumes", DeleteVolume, "docker compose -f dev.yml down --volumes", "docker compose down --remove-orphans"),
    risk("up -V|--renew-anon-volumes", DeleteVolume, "docker compose up -dV", "docker compose up -d"),
    risk("push|publish", Publish, "docker compose push", "docker compose pull"),
    on("ps|logs|config|ls|top|images|version|port|events|stats", Reports),
]).privileged();

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("docker podman nerdctl finch", "-H|--host= -c|--context= --config= -l|--log-level= --format= -f|--filter=? \
             -t|--tag=? -a|--all -v|--volumes", &[
        on("compose", Subcommand(&COMPOSE)),
        on("run|create", Subcommand(&RUN)),
        on("exec", Subcommand(&EXEC)),
        on("container run|create", Subcommand(&RUN)),
        on("container exec", Subcommand(&EXEC)),
        risk("volume rm|remove|prune", DeleteVolume, "docker volume rm pgdata", "docker volume ls"),
        risk("system prune --volumes", DeleteVolume, "docker system prune --volumes", "docker system df"),
        risk("system prune --all", PruneContainers, "docker system prune -af", "docker image prune -f"),
        risk("system|machine reset", DeleteVolume, "podman system reset", "podman system info"),
        risk("stack|service|secret|machine|node rm|remove|down", DeleteClusterResource, "docker stack rm shop", "docker stack ls"),
        risk("swarm leave", DisruptCluster, "docker swarm leave --force", "docker swarm init"),
        risk("push", Publish, "docker push acme/api:2.0", "docker pull acme/api:2.0").talks_to("registry", "container registry"),
        risk("image|manifest push", Publish, "docker image push acme/api", "docker image ls").talks_to("registry", "container registry"),
        risk("build|buildx --push", Publish, "docker buildx build --push .", "docker buildx build .").talks_to("registry", "container registry"),
        on("rm|rmi|kill|stop", Partly(containers::remove)).examples("docker rm -f $(docker ps -aq)", "docker rm -f scratch"),
        on("container|image rm|kill|stop", Partly(containers::remove)),
        on("ps|images", Follows(containers::list)),
        on("container ls", Follows(containers::list)),
        on("pull|login|search", Changes).talks_to("registry", "container registry"),
        on("cp", Partly(containers::copy)),
        on("top|stats|port|events", Reports),
        LOOKS,
    ]).privileged(),
    COMPOSE,
    program("colima limactl multipass vagrant orb orbctl incus lxc virsh vboxmanage", "", &[
        risk("delete|destroy|purge|factory-reset|undefine|unregistervm|vol-delete", DeleteVolume, "colima delete\nvagrant destroy -f", "vagrant halt"),
        LOOKS,
    ]),
    program("ddev lando", "", &[risk("delete|destroy", DeleteVolume, "ddev delete -Oy", "ddev restart")]),
    program("k3s-uninstall.sh k3s-agent-uninstall.sh rke2-uninstall.sh", "", &[risk("", DeleteClusterResource, "k3s-uninstall.sh", "k3s-uninstall.sh --help")]),
    program("skopeo crane oras regctl", "", &[
        risk(".. delete|rm", Unpublish, "crane delete acme/api:1.0", "crane ls acme/api"),
        risk("push", Publish, "oras push ghcr.io/acme/data:1 a.tar", "oras pull ghcr.io/acme/data:1"),
    ]).talks_to("registry", "container registry"),
];
