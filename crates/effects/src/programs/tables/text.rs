use super::prelude::*;
use crate::programs::text;

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("cat", "", &[always(Follows(text::cat)).examples("cat deploy/.env.local", "cat .env.example")]),
    program("head tail ghead gtail", "-n|--lines= -c|--bytes= -s= --pid=", &[always(Selects)]),
    program("sort", "-o|--output=> -k|--key= -t= -S= -T= --compress-program=!", &[always(Selects)]),
    program("uniq tac shuf", "-f= -w= -n= -o=>", &[always(Selects)]),
    program("less more most", "-p= -P= -x= -k=< -o=>", &[always(Prints(0))]),
    program("bat batcat", "-l|--language= -r|--line-range= --style= --theme=", &[always(Prints(0))]),
    program("nl od hexdump strings rev fold fmt expand unexpand column paste comm join pr look diff sdiff diff3 \
             colordiff delta zcat zless bzcat xzcat zstdcat json.tool xmllint pygmentize envsubst view",
            "-n= -w= -s= -I= -U= -x|--exclude= --label=", &[always(Prints(0))]),
    program("iconv", "-f= -t= -o=>", &[always(Prints(0))]),
    program("tr", "", &[always(Prints(2))]),
    program("cut", "-d|--delimiter= -f|--fields= -c= -b=", &[always(Follows(text::cut)).examples("cut -d= -f2 .env", "cut -d= -f1 .env")]),
    program("tee sponge", "-a|--append", &[always(Follows(text::tee)).examples("echo '::1 db' | sudo tee -a /etc/hosts", "make | tee build.log")]),
    program("grep egrep fgrep ggrep zgrep", "-e|--regexp= -f|--file=< -r|-R|--recursive -q|--quiet -c|--count -v|--invert-match \
             -l|-L|--files-with-matches -o|--only-matching -A|--after-context= -B|--before-context= -C|--context= \
             -m|--max-count= -d= -D= --include= --exclude= --exclude-dir= --color=?", &[
        always(Follows(text::grep)).examples("grep KEY .env\nenv | grep -i secret", "grep -c KEY .env\ngrep -rn .env src\nenv | grep PATH"),
    ]),
    program("rg ag ack", "-e|--regexp= -f|--file=< -q|--quiet -c|--count -v|--invert-match -l|--files-with-matches --files \
             -o|--only-matching -A= -B= -C|--context= -m|--max-count= -g|--glob= -t|--type= -T|--type-not= -r|--replace= \
             -j= -M= -d|--max-depth= --pre=! --color= --sort=", &[always(Follows(text::grep))]),
    program("sed gsed", "-e|--expression= -f|--file= -i|--in-place=? -l=", &[
        always(Follows(text::sed)).examples("sed -i '$d' ~/.zshrc", "sed 's/=.*/=hidden/' .env"),
    ]),
    program("jq yq gojq", "--arg== --argjson== --slurpfile== --rawfile== -f|--from-file= -i|--inplace --indent= -o=", &[
        on("eval|e|eval-all|ea", Follows(text::query)),
        always(Follows(text::query)),
    ]),
    program("base64 base32 basenc", "-d|-D|--decode -w|--wrap= -b= -o|--output=>", &[
        on("--decode", Follows(text::base64_decode)),
        always(Prints(0)),
    ]).abbreviating(),
    program("xxd", "-l= -s= -c= -g=", &[on("-r", Decodes), always(Prints(0))]),
    program("uudecode", "-o=>", &[always(Decodes)]),
    program("dirname basename realpath readlink", "", &[always(Follows(text::path_part))]),
    program("wc cmp sum cksum md5 md5sum sha1sum sha256sum sha512sum shasum b2sum", "-a=", &[always(Lists)]),
    program("shellcheck cloc tokei nm objdump readelf ldd otool", "", &[always(Lists)]),
    program("date cal seq expr bc dc factor numfmt yes uuidgen tput clear man whatis apropos whereis fzf", "", &[always(Reports)]),
];
