package journal

// fromVersion2 completes a record of version 2 or earlier, in which each hook had only one moment.
func fromVersion2(record Record) Record {
	switch record.Hook {
	case PreStop:
		record.Moment = Before
	case HealthCheck:
		record.Moment = After
	}
	return record
}
