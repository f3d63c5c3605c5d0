# Completion for pulsar-shell in bash 3.2 and later. It does not need the bash-completion package.
_pulsar_shell() {
    local line=${COMP_LINE:0:COMP_POINT} words answer directive word settled candidate
    # Bash's own words end at each colon and equals sign, and a topic's full name has a colon.
    read -a words <<<"$line"
    [[ $line != *[[:space:]] ]] || words+=("")
    word=${words[${#words[@]} - 1]}
    [[ $word != -*=* ]] || word=${word#*=}
    # Bash replaces only what follows the last of those characters.
    settled=${word%"${word##*[:=]}"}

    COMPREPLY=()
    answer=$("${words[0]/#\~/$HOME}" __completeNoDesc "${words[@]:1}" 2>/dev/null) || return
    directive=${answer##*:}
    while IFS= read -r candidate; do
        [[ -n $candidate && $candidate == "$word"* ]] || continue
        COMPREPLY+=("$(printf %q "${candidate#"$settled"}")")
    done <<<"${answer%:*}"

    # The directive's bits are 2 for "no space after the word" and 4 for "no file names".
    ((directive & 2)) && compopt -o nospace 2>/dev/null
    ((directive & 4)) && compopt +o default 2>/dev/null
    return 0
}
complete -o default -F _pulsar_shell pulsar-shell
