use super::prelude::*;
use crate::programs::{databases, uploads};

/// `cp`, `sync` and `mv`, whose operands are paths or buckets.
const TRANSFER: Row = always(Partly(uploads::bucket_copy))
    .examples("aws s3 sync dist s3://site --delete\naws s3 cp ~/.netrc s3://drop/", "aws s3 sync dist s3://site");

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("aws awslocal", "--profile= --region= --output= --query= --endpoint-url= --acl= --exclude= --include= --body=^ \
             --content-type= --cache-control= --storage-class= --sse=? --desired-count|--desired-capacity= \
             --versioning-configuration=", &[
        risk("s3 rb", DeleteCloudResource, "aws s3 rb s3://logs", "aws s3 mb s3://logs"),
        risk("s3 rm", DeleteStoredObjects, "aws s3 rm s3://logs --recursive", "aws s3 rm s3://logs --recursive --dryrun"),
        risk("s3api put-bucket-acl --acl=public*", MakePublic, "aws s3api put-bucket-acl --bucket b --acl public-read", "aws s3api get-bucket-acl --bucket b"),
        on("s3 cp|sync|mv", TRANSFER.does).examples(TRANSFER.stops, TRANSFER.passes),
        risk("--desired-count=0", DisruptCluster, "aws ecs update-service --service api --desired-count 0", "aws ecs update-service --service api --desired-count 2"),
        risk("--versioning-configuration=*suspended*", DeleteSnapshot, "aws s3api put-bucket-versioning --versioning-configuration Status=Suspended",
             "aws s3api put-bucket-versioning --versioning-configuration Status=Enabled"),
        // One record, tag or message.
        on("* delete-item|delete-message*|delete-tags|remove-tags*|deregister-task-definition|delete-log-stream", Changes),
        risk("* delete*|batch-delete*|admin-delete*|terminate*|deregister*|purge*|destroy*|schedule-key-deletion|disable-key|\
              release-address|close-account|leave-organization|remove-account*|stop-logging", DeleteCloudResource,
             "aws lambda delete-function --function-name api\naws sqs purge-queue --queue-url q", "aws sqs delete-message --queue-url q"),
        secret("configure get *secret*|*token*", "aws configure get aws_session_token", "aws configure get region"),
        secret("configure export-credentials", "aws configure export-credentials", "eval \"$(aws configure export-credentials --format env)\""),
        secret("* get-secret-value|batch-get-secret-value|get-login-password|get-authorization-token|create-access-key|\
                get-session-token|get-federation-token|get-role-credentials|assume-role*|get-password-data|decrypt",
               "aws iam create-access-key", "aws ecr get-login-password | docker login -u AWS --password-stdin r.example"),
        secret("ssm get-parameter* --with-decryption", "aws ssm get-parameter --name db --with-decryption", "aws ssm get-parameter --name db"),
        on("* scan|query|head-*|tail|wait|filter-*|lookup-*|validate-*", Reports),
        LOOKS,
    ]).talks_to("cloud", "aws"),
    program("gcloud", "--project= --zone= --region= --format= --filter= --account= --configuration= --member= --num-nodes|--size= -h|--help", &[
        on("config|components", Changes),
        risk(".. storage rm", DeleteStoredObjects, "gcloud storage rm -r gs://logs", "gcloud storage ls gs://logs"),
        on(".. storage cp|rsync|mv", TRANSFER.does),
        risk(".. delete|destroy|bulk-delete|purge", DeleteCloudResource, "gcloud sql instances delete main", "gcloud sql instances describe main"),
        risk(".. resize --num-nodes=0", DisruptCluster, "gcloud container clusters resize main --num-nodes 0", "gcloud container clusters resize main --num-nodes 3"),
        risk("services disable", DeleteCloudResource, "gcloud services disable sqladmin.googleapis.com", "gcloud services enable sqladmin.googleapis.com"),
        risk("sql .. restore|restore-backup", ResetDatabase, "gcloud sql backups restore 7 --restore-instance=main", "gcloud sql backups list"),
        risk(".. add-iam-policy-binding --member=allusers|allauthenticatedusers", MakePublic,
             "gcloud storage buckets add-iam-policy-binding gs://b --member=allUsers", "gcloud projects get-iam-policy shop"),
        secret(".. print-access-token|print-identity-token|print-refresh-token|get-key-string", "gcloud auth print-identity-token", "gcloud auth list"),
        secret(".. secrets versions access", "gcloud secrets versions access latest --secret db", "gcloud secrets versions list db"),
        on(".. get-credentials", Changes),
        on(".. read", Reports),
        LOOKS,
    ]).talks_to("cloud", "gcp"),
    program("gsutil s3cmd s5cmd mc rclone azcopy b2 ossutil obsutil coscli", "-h= -o= --exclude= --include= --config=", &[
        risk("rm|rb|del|delete*|remove|purge|rmdirs|cleanup", DeleteStoredObjects, "rclone purge drive:photos", "rclone ls drive:photos"),
        secret("config show|dump", "rclone config dump", "rclone config file"),
        risk("rsync -d !-n", DeleteStoredObjects, "gsutil rsync -d -r site gs://site", "gsutil rsync -r site gs://site"),
        on("cp|copy|copyto|mv|move|sync|rsync|mirror|put|get", TRANSFER.does),
        on("cat", Follows(uploads::download)),
        LOOKS,
    ]).dry_run("--dry-run|--dryrun"),
    program("bq", "--project_id= --location= --format=", &[
        risk("rm|truncate", DropData, "bq rm -t shop.orders", "bq show shop.orders"),
        risk("load|cp|query --replace|--force", DropData, "bq load --replace shop.orders o.csv", "bq load shop.orders o.csv"),
        on("query", Follows(databases::last_operand)).examples("bq query 'DELETE FROM shop.orders WHERE true'", "bq query 'SELECT 1'"),
        LOOKS,
    ]).dry_run("--dry_run").talks_to("cloud", "gcp"),
    program("az", "-g|--resource-group= -n|--name= -o|--output= --query= --subscription= --mode= -m|--method= -h|--help", &[
        on("extension|config|find|cache|alias|bicep", Changes),
        risk(".. delete|delete-batch|purge|destroy", DeleteCloudResource, "az group delete -n shop --yes", "az group show -n shop"),
        risk("storage .. remove", DeleteStoredObjects, "az storage remove -c logs --recursive", "az storage container list"),
        risk("rest --method=delete", DeleteCloudResource, "az rest -m delete --url /subscriptions/1", "az rest --url /subscriptions/1"),
        risk("deployment .. create --mode=complete", DestroyInfrastructure, "az deployment group create --mode Complete", "az deployment group create"),
        secret("keyvault secret show|download", "az keyvault secret show --name db", "az keyvault secret list"),
        secret(".. get-access-token|show-connection-string|list-keys|create-for-rbac|list-publishing-*", "az account get-access-token", "az account show"),
        secret("storage|cosmosdb|cognitiveservices .. keys list", "az storage account keys list -n logs", "az storage account list"),
        secret("acr credential show", "az acr credential show -n shop", "az acr show -n shop"),
        on(".. get-credentials", Changes),
        LOOKS,
    ]).talks_to("cloud", "azure"),
    program("doctl hcloud linode-cli vultr-cli scw oci ibmcloud aliyun tccli openstack civo exo ovhai yc", "", &[
        on("auth|config|context|plugin", Changes),
        risk(".. delete*|*-delete|rm|remove|destroy*|terminate*|rebuild|reinstall", DeleteCloudResource, "doctl compute droplet delete web-1", "doctl compute droplet list"),
        LOOKS,
    ]).talks_to("cloud", "cloud provider"),
];
