def byName: map({(.metadata.name): .}) | add // {};

def hex: (if . < 16 then "" else . / 16 | floor | hex end) + "0123456789abcdef"[. % 16:. % 16 + 1];

# Writes each character that an object name cannot have in that place, and each
# "z", as z<code point>z.
def escape:
  (length - 1) as $last
  | reduce (split("") | to_entries[]) as {key: $i, value: $char} ("";
      if ("a" <= $char and $char <= "y") or ("0" <= $char and $char <= "9")
        or (0 < $i and $i < $last and .[-1:] != "." and ($char == "-" or ($char == "." and .[-1:] != "-")))
      then . + $char
      else . + "z\($char | explode[0] | hex)z" end);

# The object name for an ID. Most IDs are lower-case GUIDs and need no escaping.
def objectName:
  (if test("^[a-y0-9]+(-[a-y0-9]+)*$") then . else escape end) as $name
  | if ($name | length) > 63 then "\($name[:30] | rtrimstr("."))-\(md5)" else $name end;

# Adds objectName to a service or plan and, if it cannot be written, problem.
# It raises no error, since that would hold the whole catalog.
def identify($what; $existing):
  (objects // {})
  | (.id | strings // "") as $id
  | .objectName = ($existing[$id].metadata.name // ($id | objectName)) # old controllers did not escape
  | $existing[.objectName].spec as $taken
  | .problem = first(
      (("id", "name", "description") as $field | select(.[$field] | type != "string" or . == "")
        | "\($what) \(.id // .name // "" | tojson) has no \($field)"),
      ($taken.clusterServiceBrokerName | values | select(. != $parent.metadata.name)
        | "\($what) \($id | tojson) belongs to broker \(.)"),
      ($taken.externalID | values | select(. != $id)
        | "\($what) \($id | tojson) exists with the ID \(tojson)"),
      null);

def serviceProblem:
  if .plans | type != "array" or . == [] then "has no plans"
  elif .name | test("^[-.a-zA-Z0-9]{1,63}$") | not then "needs a name of at most 63 letters, digits, dots and dashes"
  elif .id | length > 63 then "has an ID of more than 63 characters"
  else empty end;

def restrict($restrictions; properties):
  select($restrictions == null or (
    {name: .objectName, "spec.externalName": .name, "spec.externalID": .id} + properties
    | map_values(tostring) | selects($restrictions | join(","))));

# From a catalog to the services and plans that pass the broker's restrictions.
def acceptedServices($existingClasses; $existingPlans):
  $parent.spec.catalogRestrictions as {$serviceClass, $servicePlan}
  | (objects.services | arrays) // error("the answer is not a catalog: it has no list of services")
  | map(
      identify("service"; $existingClasses)
      | restrict($serviceClass; {})
      | .problem = (.problem // "service \(.id | tojson) \(serviceProblem)" // null)
      | .objectName as $className
      | .plans = if .problem then [{problem}] # a failed item keeps the service's plans from being marked
          else [.plans[] | identify("plan"; $existingPlans) | .className = $className | .free |= default(true)
            | restrict($servicePlan; {"spec.free": .free, "spec.clusterServiceClass.name": $className})] end
      | select(.plans != []));
