use super::prelude::*;
use crate::programs::databases;

const CLIENT: &[Row] = &[always(Follows(databases::client))];

#[rustfmt::skip]
pub const PROGRAMS: &[Program] = &[
    program("psql pgcli ysqlsh usql", "-c|--command= -f|--file= -h|--host= -p|--port= -U|--username= -d|--dbname= -v|--set= \
             -o|--output=> -F= -P=", &[
        always(Follows(databases::client)).examples("psql -c 'update users set admin = true'", "psql -c 'update users set admin = true where id = 4'"),
    ]).abbreviating(),
    program("mysql mariadb mycli cqlsh", "-e|--execute|--command= -h|--host= -P|--port= -u|--user= -p|--password=? -D= -S= -f|--force", &[
        always(Follows(databases::client)).examples("mysql -uroot -e 'drop database shop'", "mysql -uroot -e 'show databases'"),
    ]),
    program("sqlcmd", "-Q|-q|--command= -i|--file= -S|--host= -U= -P= -d=", CLIENT),
    program("clickhouse-client clickhouse snowsql", "-q|--query|--command= -f|--file= -h|--host= -d= -u=", CLIENT),
    program("snow", "-q|--query|--command= -f|--filename|--file= -c|--connection=", &[
        on("sql", Follows(databases::client)).examples("snow sql -q 'CREATE OR REPLACE TABLE orders (id int)'", "snow sql -q 'SELECT 1'"),
        risk(".. drop|teardown|remove", DropData, "snow object drop database shop", "snow object list database"),
    ]),
    program("cockroach trino presto spark-sql beeline", "-e|--execute|--command= -f|--file= --url|--host=", CLIENT),
    program("sqlite3 duckdb litecli", "-c|-cmd|-s= -init= -separator= -nullvalue= -newline=", &[
        always(Follows(databases::embedded)).examples("sqlite3 shop.db 'drop table users'", "sqlite3 shop.db .tables\nsqlite3 /tmp/t.db 'drop table t'"),
    ]).single_dash(),
    program("redis-cli valkey-cli keydb-cli", "-h|--host= -p= -a|--pass= -n= -u= -s= --user= --pattern= -r= -i=", &[
        always(Follows(databases::redis)).examples("redis-cli -n 2 flushdb\nredis-cli --scan | xargs redis-cli del", "redis-cli get flushdb"),
    ]),
    program("mongosh mongo", "--eval= -h|--host= --port= -u= -p= --authenticationDatabase=", &[
        always(Partly(databases::console)).examples("mongosh shop --eval 'db.users.deleteMany({})'", "mongosh shop --eval 'db.users.deleteMany({test: true})'"),
    ]),
    program("cypher-shell", "-u= -p= -a= -d=", &[
        risk("match*(?)?detach?delete*|drop?database*", DropData, "cypher-shell 'MATCH (n) DETACH DELETE n'", "cypher-shell 'MATCH (n {id: 4}) DETACH DELETE n'"),
    ]),
    program("dropdb pg_dropcluster pg_resetwal", "", &[risk("", DropData, "dropdb shop", "dropdb --help")]),
    program("pg_restore", "-d|--dbname= -c|--clean -f=>", &[risk("--clean --dbname", DropData, "pg_restore -c -d shop a.dump", "pg_restore -l a.dump")]),
    program("mongorestore", "", &[risk("--drop", DropData, "mongorestore --drop dump", "mongorestore dump")]),
    program("mysqladmin mariadb-admin", "-u= -h= -p=?", &[risk("drop", DropData, "mysqladmin -f drop shop", "mysqladmin status")]),
    program("pg_dump pg_dumpall mysqldump", "-f|--file|--result-file=> -p=?", &[always(Reports)]),
    program("createdb createuser pg_ctl pg_isready initdb mongodump", "", &[]),
    program("kafka-topics kafka-topics.sh kafka-consumer-groups kafka-consumer-groups.sh", "", &[
        risk("--reset-offsets --execute", DropData, "kafka-consumer-groups --reset-offsets --to-latest --execute", "kafka-consumer-groups --reset-offsets --to-latest"),
        risk("--delete", DropData, "kafka-topics.sh --delete --topic orders", "kafka-topics.sh --list"),
    ]),
    program("rabbitmqctl rabbitmqadmin influx nats celery rq solr", "-p= -A=", &[
        risk(".. reset|force_reset|purge*|delete*|empty|rm", DropData, "rabbitmqctl purge_queue orders", "rabbitmqctl list_queues"),
    ]),
];
