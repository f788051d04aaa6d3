// Each script asks `pawl completion answer`, and never evaluates what was typed or what comes back.

/** The answer that leaves it to the shell's own completion of files. */
export const filesAnswer = ':files';

const bash = `_pawl() {
  local program=\${1/#\\~/$HOME} value
  type -P -- "$program" >/dev/null || program=pawl
  COMPREPLY=()
  while IFS=$'\\t' read -r value _; do
    if [[ $value == ${filesAnswer} ]]; then compopt -o default 2>/dev/null; else COMPREPLY+=("$value"); fi
  done < <("$program" completion answer -- "\${COMP_LINE:0:COMP_POINT}" "$2" </dev/null 2>/dev/null)
}
complete -F _pawl pawl`;

const zsh = `#compdef pawl
_pawl() {
  local program=\${\${(Q)words[1]}/#\\~/$HOME} line
  local -a found
  whence -p -- "$program" >/dev/null || program=pawl
  for line in \${(f)"$("$program" completion answer -- "\${words[1,CURRENT-1]} $PREFIX" </dev/null 2>/dev/null)"}; do
    if [[ $line == ${filesAnswer} ]]; then compset -P '--*='; _files; return; fi
    found+=("\${\${line//:/\\\\:}/$'\\t'/:}")
  done
  _describe pawl found
}
if [[ $funcstack[1] == _pawl ]]; then _pawl "$@"; else compdef _pawl pawl; fi`;

const fish = `function __pawl_complete
  set -l program (string replace -r '^~' $HOME -- (commandline -opc)[1])
  command -q -- $program; or set program pawl
  for line in ($program completion answer -- (commandline -cp | string collect) </dev/null 2>/dev/null)
    if test "$line" = ${filesAnswer}
      __fish_complete_path (commandline -ct | string replace -r -- '^--[^=]*=' '')
    else
      printf '%s\\n' $line
    end
  end
end
complete -c pawl -f -a '(__pawl_complete)'`;

export const scripts = { bash, zsh, fish };
