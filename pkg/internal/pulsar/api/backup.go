package api

// BackupPath is the bundled broker's own route, which answers with all its data as a tar archive.
const BackupPath = "/pulsarkit/v1/backup"
