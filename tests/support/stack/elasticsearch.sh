#!/usr/bin/env bash
# As in Elastic's image: a variable with a dot in its name is a setting, and ELASTIC_PASSWORD goes to the keystore.
set -eu
# A server that lives for minutes never earns back the work of Java's second compiler.
export CLI_JAVA_OPTS=-XX:TieredStopAtLevel=1 ES_JAVA_OPTS="${ES_JAVA_OPTS-} -XX:TieredStopAtLevel=1"
printf %s "$ELASTIC_PASSWORD" | bin/elasticsearch-keystore add --stdin --force bootstrap.password
mapfile -t settings < <(env | sed -n 's/^[a-z_]*\./-E&/p')
exec bin/elasticsearch -Enetwork.host=0.0.0.0 -Expack.security.autoconfiguration.enabled=false "${settings[@]}"
