// Package provoke holds correct programs whose traffic looks like a lost registration,
// a blocking orphan, a wait for a gone node or a foreign delete. A simulation that
// fails one of them has raised a false alarm.
package provoke
