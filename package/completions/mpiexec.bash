# shellcheck shell=bash
# Completes the options of mpiexec, with one dash or two, from its own help.

_obelia_mpiexec() {
    local word=$2 previous=$3 dashes=- choices
    [[ $word != --* ]] || dashes=--
    local objects="hwthread core l2cache l3cache numa socket machine gpu ib"
    case ${previous/#--/-} in
    -bind-to) choices="auto none rr $objects" ;;
    -map-by) choices="slot node $objects" ;;
    -launcher) choices="ssh rsh fork slurm ll lsf sge pbs manual" ;;
    *) choices=$([[ $word != -* ]] || "$1" -help | sed -nE "s/^ +(-., )?--([a-z-]+).*/$dashes\2/p") ;;
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _obelia_mpiexec mpiexec mpirun
