# shellcheck shell=bash
# Completes outboxd's commands and options in Bash, and in Zsh after bashcompinit. Both come from --help.
_outboxd() {
    local program=${COMP_WORDS[0]} current=${COMP_WORDS[COMP_CWORD]} commands typed='' word words
    commands=$("$program" --help | sed -nE '/^Commands:/,/^$/s/^  ([a-z]+( [a-z]+)?) .*/\1 /p')
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $'\n'$commands == *$'\n'"$typed$word "* ]]; then
            typed+="$word "
        fi
    done
    # shellcheck disable=SC2086 # The command is one word or two.
    words=$("$program" $typed --help 2>/dev/null | sed -nE 's/^  (--[a-z-]+( [A-Z])?).*/\1/p')
    if [[ $words == *"${COMP_WORDS[COMP_CWORD - 1]} "[A-Z]* && ${COMP_WORDS[COMP_CWORD - 1]} == --* ]]; then
        words='' # An option's value: the shell offers files.
    elif [[ $current == -* ]]; then
        words=$(cut -d' ' -f1 <<<"$words")
    else
        words=$(sed -nE "s/^$typed([a-z]+) .*/\1/p" <<<"$commands" | sort -u)
    fi
    # shellcheck disable=SC2207 # Zsh has no mapfile, and no word holds a space.
    COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _outboxd outboxd
