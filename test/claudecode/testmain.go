package claudecode

import "os"

var (
	mainRan bool
	// notIsolated says why this process can still reach the network.
	notIsolated error
)

// Main runs the package's tests in a network namespace that has only loopback,
// and exits. There they may listen on any port, and the given host names resolve
// to 127.0.0.1. Without root it uses a user namespace, in which the tests appear
// to be root. Where neither works the tests run in place, and Path skips or fails them.
func Main(m interface{ Run() int }, loopbackHosts ...string) {
	mainRan = true
	notIsolated = isolate(loopbackHosts)
	os.Exit(m.Run())
}
