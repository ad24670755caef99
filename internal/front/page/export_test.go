package page

// LateCancel lets a test do without the clock.
var LateCancel = &lateCancel
