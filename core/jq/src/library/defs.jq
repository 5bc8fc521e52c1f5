# What jq has and jaq's library lacks or does otherwise. These come last, so they replace jaq's of the same name.

def in(container): . as $key | container | has($key);
def inside(whole): . as $part | whole | contains($part);
def index($part): indices($part) | first;
def rindex($part): indices($part) | last;
def IN(choices): . as $value | any(choices; . == $value);
def IN(source; choices): any(source; IN(choices));
def INDEX(source; key): reduce source as $item ({}; .[$item | key | tostring] = $item);
def INDEX(key): INDEX(.[]; key);

def abs: if isnumber then length else error("cannot use \(tojson) as a number") end;
def toarray: if isarray then . else [.] end;
def toboolean:
  if isboolean then . elif IN("true", "false") then . == "true" else error("cannot use \(tojson) as a boolean") end;
def reverse: if isstring then explode | reverse_array | implode else . // [] | reverse_array end;
def transpose: . as $rows | [range(map(length) | max // 0) as $column | $rows | map(.[$column])];
def flatten: [.[] | recurse(arrays[]) | select(isarray | not)];
def flatten($depth):
  if $depth < 0 then error("cannot flatten to a negative depth")
  else [.[] | if isarray and $depth > 0 then flatten($depth - 1)[] end] end;
def trimstr($end): ltrimstr($end) | rtrimstr($end);

def del(f): delpaths([path(f)]);
def leaf_paths: paths(scalars);
def pick(f): . as $whole | reduce path(f) as $path (null; setpath($path; $whole | getpath($path)));
def from_entries:
  def first_of($names): . as $entry | first(($names[] | select(IN($entry | keys_unsorted[])) | $entry[.]), null);
  reduce .[] as $entry ({};
    .[$entry | .key // first_of(["k", "name", "Name", "Key", "K"]) | tostring] =
      ($entry | if has("value") then .value else .value // first_of(["v", "Value", "V"]) end));
def with_entries(f): to_entries | map(f) | from_entries;
def tostream:
  def events($path):
    if (isarray or isobject) and length > 0
    then keys_unsorted as $keys | ($keys[] as $key | .[$key] | events($path + [$key])), [$path + $keys[-1:]]
    else [$path, .] end;
  events([]);

# jaq adds 1 to the month with no check for overflow.
def with_valid_month: if isarray and .[1] > 11 then error("cannot use \(.[1] | tojson) as a month") end;
def mktime: with_valid_month | unchecked_mktime;
def strftime($format): with_valid_month | unchecked_strftime($format);

def @json: tojson;
