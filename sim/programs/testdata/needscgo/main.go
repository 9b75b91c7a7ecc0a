package main

// int one() { return 1; }
import "C"

func main() { C.one() }
