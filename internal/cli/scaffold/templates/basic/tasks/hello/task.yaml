on_change: install    # run install.sh again when this task's files or parameters change
