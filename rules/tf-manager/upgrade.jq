# A list of containers as {name: image}.
def images: [.[]? | {(.name // ""): .image}] | add // {};

# Whether every container here that is among the wanted ones has the wanted image.
def runs($wanted): images | to_entries | all(.value == ($wanted[.key] // .value));

# The StatefulSet that a service's controller keeps for it, if there is one.
def statefulset:
  "\(.metadata.name)-\(.kind | ascii_downcase)-statefulset" as $name
  | $statefulSets[] | select(.metadata.name == $name);

def own_pods:
  (.kind | ascii_downcase) as $kind | .metadata.name as $name
  | $pods[] | select(.metadata.labels | .tf_manager == $kind and .[$kind] == $name);

def settled:
  .status.observedGeneration == .metadata.generation
  and (.spec.replicas as $count | all(.status | .replicas, .updatedReplicas, .readyReplicas; (. // 0) == $count));

# Whether a service's StatefulSet has its main container, the first, and the images that it asks for.
def has_images:
  .spec.serviceConfiguration.containers as $containers
  | any(statefulset.spec.template.spec;
      ($containers[0] == null or any(.containers[]; .name == $containers[0].name))
      and (.containers + .initContainers | runs($containers | images)));

# Whether a service's StatefulSet and pods run its images. Where no service has a StatefulSet, there is nothing to upgrade.
def rolled_out:
  $statefulSets == [] or (
    has_images and (statefulset | settled)
    and ((statefulset.spec.template.spec.containers | images) as $wanted
      | all(own_pods; .status.phase == "Running" and (.spec.containers | runs($wanted)))));

def is_up: .status.active == true and rolled_out;

# A service's controller works while the state is its stage plus one. At -1 they all work, the vrouter's too,
# unless the StatefulSet of the last service is behind.
def ziu_state($upgrade):
  [$config, $analytics, $analyticsAlarm, $analyticsSnmp, $redis, $queryengine,
   $cassandras, $zookeeper, $rabbitmq, $controls, $webui, $kubemanager] as $stages
  | ($stages | map(length > 0) | rindex(true)) as $last
  | .status.ziuState as $turn
  # A stage keeps its turn until it is up, also after a revert: earlier stages may need it.
  | if $upgrade.active and $turn > 0 and any($stages[$turn - 1][]?; is_up | not) then $turn
    elif $upgrade.active and $upgrade.stage < ($stages | length) then $upgrade.stage + 1
    # A change that was not staged would stop every controller, so the last one goes first.
    elif $last and ($stages[$last][0] | any(statefulset; true) and (has_images | not)) then $last + 1
    else -1 end;
