package fault

// Code names a kind of fault. Programs match on codes, so none is ever renamed.
type Code string

// Errors in the bundle.
const (
	BadDescriptor   Code = "bad_descriptor"
	UnknownKey      Code = "unknown_key"
	MisnamedBundle  Code = "misnamed_bundle"
	AmbiguousBundle Code = "ambiguous_bundle"
	MissingFile     Code = "missing_file"
	NotReady        Code = "not_ready"
	BadJar          Code = "bad_jar"
	BadArchive      Code = "bad_archive"
	BundleChanged   Code = "bundle_changed"
	Forbidden       Code = "forbidden"
	LimitExceeded   Code = "limit_exceeded"
	ClassNotFound   Code = "class_not_found"
	BadClass        Code = "bad_class"
	MixedAPIs       Code = "mixed_apis"
	TypeMismatch    Code = "type_mismatch"
	JavaVersion     Code = "java_version"
	IncompatibleJar Code = "incompatible_jar"
	InputNotFound   Code = "input_not_found"
	BadInput        Code = "bad_input"
	OutputExists    Code = "output_exists"
	OutputInUse     Code = "output_in_use"
	Unsupported     Code = "unsupported"
)

// Errors during the run.
const (
	ClusterRefused   Code = "cluster_refused"
	PermissionDenied Code = "permission_denied"
	QuotaExceeded    Code = "quota_exceeded"
	JobFailed        Code = "job_failed"
	DriverFailed     Code = "driver_failed"
	SplitsFailed     Code = "splits_failed"
	Cancelled        Code = "cancelled"
	TimedOut         Code = "timed_out"
	JobKilled        Code = "job_killed"
	JobForgotten     Code = "job_forgotten"
	FetchFailed      Code = "fetch_failed"
	ReplaceFailed    Code = "replace_failed"
	OutputMissing    Code = "output_missing"
	OutputUnreadable Code = "output_unreadable"
)

// Errors in the installation.
const (
	BadConfig      Code = "bad_config"
	WrongEndpoint  Code = "wrong_endpoint"
	Authentication Code = "authentication"
	Internal       Code = "internal"
	JournalLost    Code = "journal_lost"
)
