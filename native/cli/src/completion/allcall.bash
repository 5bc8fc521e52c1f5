# shellcheck shell=bash
# Completes allcall's command lines. Load it with: source <(allcall completions bash)
_allcall() {
  local line=${COMP_LINE:0:COMP_POINT} typed candidate
  [[ -n $line ]] || line=${COMP_WORDS[*]:0:COMP_CWORD+1}
  COMPREPLY=()
  {
    read -r typed
    # Bash replaces only what follows the word's last `:` or `=`, which it passes as $2.
    local kept=$((${#typed} > ${#2} ? ${#typed} - ${#2} : 0))
    while read -r candidate; do
      printf -v candidate %q "${candidate:kept}"
      COMPREPLY+=("$candidate")
    done
  } < <("$1" completions bash --line "$line" 2>/dev/null)
  [[ ${#COMPREPLY[@]} == 1 && ${COMPREPLY[0]} == */ ]] && compopt -o nospace 2>/dev/null
  return 0
}
complete -F _allcall allcall
