#compdef allcall
# Completes allcall's command lines. Load it with: source <(allcall completions zsh)
_allcall() {
  local -a candidates
  candidates=("${(@f)$($words[1] completions zsh --line "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
  shift candidates
  compadd -S '' -- ${(M)candidates:#*/}
  compadd -- ${candidates:#*/}
}
if [[ $funcstack[1] == _allcall ]]; then _allcall "$@"; else compdef _allcall allcall; fi
