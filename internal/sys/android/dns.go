//go:build linux

package android

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// dial connects to the first of a host's addresses that answers. net/http calls it on a goroutine
// of its own, so a slow lookup does not hold up a cancelled request.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	addresses, err := lookup(host)
	dialer := net.Dialer{Timeout: 5 * time.Second}
	for _, ip := range addresses {
		conn, failure := dialer.DialContext(ctx, network, net.JoinHostPort(ip.String(), port))
		if failure == nil {
			return conn, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

// addrinfo is struct addrinfo.
type addrinfo struct {
	_, family, socketType, _ int32
	_                        uint32
	pointers                 [2]unsafe.Pointer // the name and the address; glibc has them the other way round
	next                     *addrinfo
}

var libc struct {
	getaddrinfo  func(host string, service uintptr, hints *addrinfo, list **addrinfo) int32
	freeaddrinfo func(list *addrinfo)
	strerror     func(status int32) string
}

var bindLibc = sync.OnceFunc(func() {
	purego.RegisterLibFunc(&libc.getaddrinfo, purego.RTLD_DEFAULT, "getaddrinfo")
	purego.RegisterLibFunc(&libc.freeaddrinfo, purego.RTLD_DEFAULT, "freeaddrinfo")
	purego.RegisterLibFunc(&libc.strerror, purego.RTLD_DEFAULT, "gai_strerror")
})

// lookup asks the C library, as Android has no resolv.conf for Go's resolver to read.
func lookup(host string) (addresses []netip.Addr, err error) {
	bindLibc()
	var list *addrinfo
	if status := libc.getaddrinfo(host, 0, &addrinfo{socketType: unix.SOCK_STREAM}, &list); status != 0 {
		return nil, &net.DNSError{Err: libc.strerror(status), Name: host}
	}
	defer libc.freeaddrinfo(list)
	for entry := list; entry != nil; entry = entry.next {
		address := entry.pointers[0]
		if runtime.GOOS == "android" {
			address = entry.pointers[1]
		}
		if entry.family == unix.AF_INET {
			addresses = append(addresses, netip.AddrFrom4((*unix.RawSockaddrInet4)(address).Addr))
		} else {
			addresses = append(addresses, netip.AddrFrom16((*unix.RawSockaddrInet6)(address).Addr))
		}
	}
	return addresses, nil
}
