def nonempty: select(length > 0);

def trim_punctuation: gsub("^[^A-Za-z0-9]+|[^A-Za-z0-9]+$"; "");

# Shortens a name to at most $max characters. The hash keeps long names apart.
def fit($max): if length > $max then (.[:$max - 9] | trim_punctuation) + "-" + sha256[:8] else . end;

# An image's tag, else its digest, as a label value. A registry's port is neither.
def version:
  (. // "" | split("/") | last // "" | capture(":(?<text>[^:@]+)").text[:63] | trim_punctuation) // "latest";
