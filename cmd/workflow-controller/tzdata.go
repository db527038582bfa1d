package main

// Schedules name time zones, and an image or a machine may have no database of them.
import _ "time/tzdata"
