def synced: $ready.status == "True";

def readyCondition:
  def ready($status; $reason; $message): {type: "Ready", $status, $reason, $message};
  def ready($status; $reason): ready($status; $reason; $ready.message);
  def remaining: any(.[]?; .metadata.ownerReferences[]?.uid == $parent.metadata.uid);
  if synced then ready("True"; "FetchedCatalog"; "Successfully fetched catalog entries from broker.")
  elif .metadata.deletionTimestamp then
    if $allPlans + $allClasses | remaining | not then ready("False"; "DeletedClusterServiceBrokerSuccessfully")
    elif $ready.errors == [] then ready("False"; "Deleting")
    elif $allPlans | remaining then ready("Unknown"; "ErrorDeletingClusterServicePlan")
    else ready("Unknown"; "ErrorDeletingClusterServiceClass") end
  elif any($ready.errors[]; test("^input (credentials|catalog):")) then ready("False"; "ErrorFetchingCatalog")
  elif $allClasses == null then ready("Unknown"; "ErrorListingClusterServiceClasses")
  elif $allPlans == null then ready("Unknown"; "ErrorListingClusterServicePlans")
  elif $ready.errors == [] then # under way, so the last result stands
    first(.status.conditions[]? | select(.type == "Ready")) // ready("Unknown"; "FetchingCatalog")
  else ready("False"; "ErrorSyncingCatalog") end;

def conditions: [
  readyCondition,
  (select($catalog.gaveUp) | {
    type: "Failed", status: "True", reason: "ErrorReconciliationRetryTimeout",
    message: "Stopped retrying. Raise spec.relistRequests to try again."})
];
