// Command generate writes the records' layouts, in Lua, to the file that it is given.
package main

import (
	"log"
	"os"

	"sluice/queue/internal/record"
)

func main() {
	if err := os.WriteFile(os.Args[1], []byte(record.Lua()), 0o644); err != nil {
		log.Fatal(err)
	}
}
