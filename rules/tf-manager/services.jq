# Passes on anything but null, 0 and an empty string, list or map.
def nonempty: select(length > 0);

# A service's own setting, else the Manager's. The two are never combined.
def inherit(setting): first(.spec.commonConfiguration, $common | setting | nonempty);

def with_cluster_name: .spec.serviceConfiguration.clusterName |= (nonempty // $parent.metadata.name);

def admin_password:
  $keystone.adminPassword
  // ($keystoneSecret.data.password | values | @base64d)
  // if $auth.authMode == "keystone"
     then error("keystone mode needs adminPassword, or a keystoneSecretName whose Secret has the key password")
     else "" end;

# Only the first vrouter counts. With none, there is nothing to wait for.
def vrouter_active_on_controllers:
  .spec.services.vrouters[0] as $first
  | $first == null or any($vrouters[]; .metadata.name == $first.metadata.name and .status.activeOnControllers);

def summary: {name: .metadata.name, active: .status.active} | del(.[] | nulls);
def summaries: map(summary) | nonempty;
