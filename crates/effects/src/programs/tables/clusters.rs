use super::prelude::*;
use crate::programs::containers;

const EXEC: Program = program(
    "exec",
    "-n|--namespace= -c|--container= --context= --image= --kubeconfig=",
    &[always(Partly(containers::exec)).examples("kubectl exec db-0 -- rm -rf /data", "kubectl exec db-0 -- ls /data")],
);

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("kubectl oc k kubecolor", "-n|--namespace= --context= --cluster= --kubeconfig= --user= -s|--server= --token= \
             -o|--output= -l|--selector= -f|--filename= -k|--kustomize= -c|--container= --field-selector= --replicas= \
             --template= --dry-run=? -A|--all-namespaces -h|--help", &[
        on("exec|run|debug|rsh", Subcommand(&EXEC)),
        // A controller replaces a pod, and a finished job holds nothing.
        on("delete po|pod|pods|pod/*|pods/*|job|jobs|job/* !--all !--all-namespaces", Changes),
        risk("delete|delete-project", DeleteClusterResource, "kubectl delete statefulset db\nkubectl delete pods --all", "kubectl delete pod web-5d8f"),
        risk("replace|apply --force|--prune", DeleteClusterResource, "kubectl replace --force -f db.yaml", "kubectl apply -f db.yaml"),
        risk("drain", DisruptCluster, "kubectl drain node-1", "kubectl cordon node-1"),
        risk("scale --replicas=0", DisruptCluster, "kubectl scale deploy --all --replicas=0", "kubectl scale deploy/web --replicas=3"),
        secret("get secret*|*,secret* --output=yaml|json|*.data*|*stringdata*", "kubectl get secrets -o yaml", "kubectl get secret tls -o name"),
        secret("get secret* --template", "kubectl get secret db --template '{{.data}}'", "kubectl get secret db"),
        secret("config view --raw|--flatten", "kubectl config view --raw", "kubectl config view"),
        secret("create token", "kubectl create token admin", "kubectl create namespace test"),
        on("cp", Partly(containers::copy)),
        on("get|describe|logs|top|explain|diff|version|api-*|cluster-info|auth|events|wait|kustomize", Reports),
        on("config|rollout view|current-context|get-*|status|history", Reports),
    ]).talks_to("kubernetes", "current cluster"),
    program("helm", "-n|--namespace= --kube-context= --kubeconfig= -f|--values= --set= -o|--output= --dry-run=? -h|--help", &[
        risk("uninstall|delete|del|un", DeleteClusterResource, "helm uninstall shop", "helm repo remove old"),
        risk("push|cm-push", Publish, "helm push shop-1.0.tgz oci://r.example/charts", "helm package shop"),
        on("template|lint|env", Reports),
        LOOKS,
    ]).talks_to("kubernetes", "current cluster"),
    program("helmfile skaffold tilt kapp flux argocd istioctl linkerd nomad consul rancher tkn kn", "-n|--namespace= -f= -e=", &[
        risk(".. destroy|delete|uninstall|purge", DeleteClusterResource, "argocd app delete shop\nflux uninstall", "argocd app sync shop"),
        risk(".. stop -purge|--purge|-p", DeleteClusterResource, "nomad job stop -purge api", "nomad job status api"),
        LOOKS,
    ]),
    program("eksctl kops kind k3d minikube talosctl kubeadm k0s microk8s clusterctl", "-n|--name= -f=", &[
        on("cache|image|config|addons", Changes),
        risk(".. delete|reset|destroy", DeleteCloudResource, "eksctl delete cluster --name shop\nkubeadm reset -f", "eksctl get clusters"),
        LOOKS,
    ]),
    program("etcdctl", "", &[risk("del --prefix|--from-key", DropData, "etcdctl del / --prefix", "etcdctl get / --prefix"), LOOKS]),
];
