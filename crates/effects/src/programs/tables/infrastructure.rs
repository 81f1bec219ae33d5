use super::prelude::*;

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("terraform tofu terragrunt cdktf", "-chdir= -var= -var-file= -target= -replace= -out= -state= -h|-help", &[
        on(".. plan|validate|graph|providers|version", Reports),
        risk(".. destroy|destroy-all", DestroyInfrastructure, "terraform destroy\nterragrunt run-all destroy", "terraform plan -destroy"),
        risk(".. apply -destroy|-replace", DestroyInfrastructure, "tofu apply -destroy", "tofu apply plan.out"),
        risk("state rm|push", DestroyInfrastructure, "terraform state rm module.db", "terraform state list"),
        risk("workspace delete", DestroyInfrastructure, "terraform workspace delete prod", "terraform workspace select prod"),
        risk("force-unlock|taint", DestroyInfrastructure, "terraform force-unlock 41ab", "terraform untaint aws_instance.a"),
        secret("state pull", "terraform state pull", "terraform state show aws_vpc.main"),
        secret("output *password*|*secret*|*token*|*private_key*", "terraform output -raw db_password", "terraform output -raw url"),
        on("output", Reports),
        LOOKS,
    ]).single_dash(),
    program("pulumi", "-s|--stack= -C|--cwd= -h|--help", &[
        risk("destroy|down|dn", DestroyInfrastructure, "pulumi destroy -y", "pulumi destroy --preview-only"),
        risk("stack|state|env rm|delete", DestroyInfrastructure, "pulumi state delete urn:a", "pulumi stack ls"),
        secret("--show-secrets", "pulumi config --show-secrets", "pulumi config"),
        on("preview|about", Reports),
        LOOKS,
    ]).dry_run("--preview-only"),
    program("cdk aws-cdk sam serverless sls sst amplify copilot-cli azd eb chalice zappa", "--stage|-s= --profile= --region= -h|--help", &[
        risk(".. destroy|delete|remove|down|terminate|undeploy", DestroyInfrastructure, "cdk destroy --all\nserverless remove --stage prod", "cdk synth"),
        LOOKS,
    ]),
    program("ansible", "-a|--args=! -m|--module-name= -i= -e= -l= -u=", &[]).dry_run("--check|-C|--list-hosts"),
    program("ansible-playbook ansible-lint ansible-doc ansible-galaxy ansible-inventory packer", "", &[]),
    program("ansible-vault", "--vault-password-file=", &[secret("view", "ansible-vault view vault.yml", "ansible-vault encrypt vault.yml")]),
];
