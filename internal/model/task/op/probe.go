package op

// Probe asks whether a task is ready. It has a script like the others, but is no attempt, and nobody can ask for it by name.
const Probe Op = "probe"
