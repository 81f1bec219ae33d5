use super::launchers::RUN;
use super::prelude::*;
use crate::programs::{files, remote, text};

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("openssl", "-in= -out=> -keyout=> -connect= -key= -inkey= -passin= -subj=", &[
        on("enc|base64|aes* -d", Follows(text::openssl_decode)),
        on("enc|base64|aes*", Follows(text::openssl_input)),
        on("rsa|ec|pkey|pkcs8|pkcs12 !-pubout !-noout !-out !-nokeys !-export", Follows(text::openssl_input))
            .examples("openssl rsa -in tls.key", "openssl rsa -in tls.key -pubout"),
        on("s_client", Follows(remote::netcat)),
        on("x509|verify|version|rand|dgst|sha*|md5|crl|ciphers|list", Reports),
    ]).single_dash(),
    program("gpg", "-o|--output=> -r= -u=", &[
        secret("--export-secret-keys|--export-secret-key|--export-secret-subkeys", "gpg -a --export-secret-keys", "gpg -a --export"),
        risk("--delete-secret-keys|--delete-secret-key|--delete-secret-and-public-key", DeleteCredential, "gpg --delete-secret-keys dev", "gpg --list-keys"),
        on("-c|--symmetric|-e|--encrypt|-d|--decrypt", Prints(0)),
    ]),
    program("ssh-keygen", "-f= -t= -N= -C= -b=", &[
        on("-l|-y|-F|-R|-e|-r|-Y|-L", Changes),
        always(Partly(files::generate_key)).examples("ssh-keygen -N '' -f ~/.ssh/id_rsa", "ssh-keygen -N '' -f ~/.ssh/new_deploy_key"),
    ]),
    program("certbot", "", &[risk("delete|revoke", DeleteCredential, "certbot revoke --cert-name a.example", "certbot renew")]),
    program("ssh-add ssh-agent ssh-keyscan ssh-copy-id keytool mkcert", "", &[]),
    program("security", "-s= -a=", &[
        secret("dump-keychain|export", "security dump-keychain -d", "security list-keychains"),
        secret("find-*-password -w|-g", "security find-generic-password -s npm -w", "security find-generic-password -s npm"),
        risk("delete-*", DeleteCredential, "security delete-keychain login.keychain", "security find-identity"),
    ]),
    program("vault bao", "-mount= -field= -format=", &[
        risk(".. delete|destroy|disable", DeleteCredential, "vault kv destroy -versions=1 secret/db", "vault kv list secret"),
        secret("kv get", "vault kv get secret/db", "vault kv metadata get secret/db"),
        secret("read|print", "vault read database/creds/app", "vault status"),
    ]).single_dash(),
    program("op bw lpass pass gopass keyring secret-tool", "", &[
        on("run", Subcommand(&RUN)),
        risk(".. delete|rm|remove", DeleteCredential, "op item delete db", "op item list"),
        secret("read|show|get|lookup|export", "op read op://dev/db/password", "DB_PASSWORD=$(op read op://dev/db/password) npm start"),
        secret("item|document get", "op item get db --reveal", "op vault list"),
    ]),
    program("doppler infisical chamber aws-vault", "", &[
        on("run|exec", Subcommand(&wrapper("run", "", &[always(Follows(crate::programs::launchers::after_separator))]))),
        risk(".. delete", DeleteCredential, "doppler secrets delete DB_URL", "doppler projects"),
        on("secrets set|upload", Changes),
        secret("secrets|export|read !--only-names", "doppler secrets", "doppler secrets --only-names"),
    ]),
    program("sops", "--output=>", &[secret("-d|--decrypt", "sops -d prod.enc.yaml", "sops -e prod.yaml"), secret("decrypt", "sops decrypt a.yaml", "sops encrypt a.yaml")]),
    program("pbcopy xclip xsel wl-copy", "", &[]),
];
