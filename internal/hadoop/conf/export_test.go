package conf

// CanonicalNames lets the tests compare the table with Hadoop's.
var CanonicalNames = canonicalNames
