#compdef mpiexec mpirun
# The options come from the program's own help.
_arguments '*:program or argument:_files' --
