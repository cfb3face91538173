# Where receivers listen when their config gives no endpoint, by type and protocol.
def default_ports: {
  "otlp grpc": {port: 4317, appProtocol: "grpc"},
  "otlp http": {port: 4318, appProtocol: "http"},
  "jaeger grpc": {port: 14250, appProtocol: "grpc"},
  "jaeger thrift_http": {port: 14268, appProtocol: "http"},
  "jaeger thrift_compact": {port: 6831, protocol: "UDP"},
  "jaeger thrift_binary": {port: 6832, protocol: "UDP"},
  "zipkin": {port: 9411, appProtocol: "http"},
  "statsd": {port: 8125, protocol: "UDP"}
};

def port_of_address: strings | capture(":(?<port>[0-9]+)$").port | tonumber;

# Many receivers name an endpoint that they scrape. One that they serve is on all addresses, or on the pod's.
def is_served: strings | test("^(0\\.0\\.0\\.0|\\[::\\]|.*POD_IP})?:");

# The components that pipelines use and that may listen, one for each protocol.
def listeners:
  ((.service.pipelines[]?.receivers[]? as $id | {$id, settings: .receivers[$id]}),
   (.service.pipelines[]?.exporters[]? as $id | select($id | test("^prometheus(/|$)")) | {$id, settings: .exporters[$id]}))
  | .id as $id | ($id | split("/")[0]) as $type
  | .settings
  | if .protocols then .protocols | to_entries[] | {name: "\($id)-\(.key)", type: "\($type) \(.key)", endpoint: .value.endpoint}
    else {name: $id, $type, endpoint} end;

def inferred_ports:
  .spec.config | listeners
  | default_ports[.type] as $default
  | select($default or (.endpoint | is_served))
  | $default + ({port: (.endpoint | port_of_address)} // {}) + {name: (.name | ascii_downcase | gsub("[/_]"; "-"))};

# The ports in spec.ports, and the inferred ones that do not clash with them. A container's port name has at most 15 characters.
def ports:
  (.spec.ports // []) as $given
  | $given + [inferred_ports | select(.name | IN($given[].name) | not)]
  | map(.protocol //= "TCP" | if .name // "" | length <= 15 and test("^[a-z][a-z0-9]*(-[a-z0-9]+)*$") then . else .name = "port-\(.port)" end)
  | unique_by(.port, .protocol);

def container_port: {name, protocol, hostPort, containerPort: ((.targetPort | numbers | select(. > 0)) // .port)} | del(.[] | nulls);

def monitoring_port:
  .spec.config.service.telemetry.metrics
  | first(.readers[]?.pull.exporter.prometheus.port | numbers) // (.address | port_of_address) // 8888;
