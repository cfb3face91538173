def secretRef: .spec.authInfo | (.basic // .bearer).secretRef // error("spec.authInfo names no Secret");

def basicAuth:
  select(.spec.authInfo.basic) | $credentials.data | {username, password}
  | map_values(. // error("the Secret needs the keys username and password") | @base64d);

def bearerToken:
  select(.spec.authInfo and .spec.authInfo.basic == null)
  | $credentials.data.token // error("the Secret needs the key token") | @base64d;

# A catalog that did not sync is fetched again soon, whatever the relist behaviour.
def relistInterval:
  if .status.lastConditionState == "ErrorSyncingCatalog" then "5m"
  elif .spec.relistBehavior == "Manual" then null
  else .spec.relistDuration // "24h" end;
