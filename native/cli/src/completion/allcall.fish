# Completes allcall's command lines. Load it with: allcall completions fish | source
complete --command allcall --no-files --arguments '(allcall completions fish --line (commandline --current-process --cut-at-cursor | string collect) 2>/dev/null | tail -n +2)'
