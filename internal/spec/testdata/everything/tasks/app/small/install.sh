echo small
