package hdfs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jcmturner/gokrb5/v8/crypto"
	"github.com/jcmturner/gokrb5/v8/gssapi"
	"github.com/jcmturner/gokrb5/v8/iana/keyusage"
	"github.com/jcmturner/gokrb5/v8/types"
	"google.golang.org/protobuf/encoding/protowire"
)

// These numbers are from Hadoop's RpcHeader.proto and ClientNamenodeProtocol.proto.
const (
	saslCallID         = -33
	saslResponse       = 4
	saslWrap           = 5
	createFlag         = 0x01
	shouldReplicate    = 0x80
	maxResponse        = 128 << 20
	wholeFile          = 1 << 62
	wrapHeaderLength   = 16
	connectionPreamble = "hrpc"
)

// An rpcConn sits between the client library and a name node, and supplies what the
// library has no option for:
//
//   - a rename does not overwrite;
//   - a new file is replicated, even in an erasure-coded folder;
//   - a listing takes one call, and shows which files are open for writing;
//   - a ranged read takes one call, and block locations reach beyond a stale length;
//   - a writer waits until the data nodes have reported its blocks;
//   - requests are signed or encrypted (the library only unwraps replies);
//   - the text of an exception is kept.
//
// A request that it cannot parse is not sent. The library makes one call at a time.
type rpcConn struct {
	net.Conn
	key      types.EncryptionKey
	required protection

	agreed     protection
	saslHeader []byte
	sequence   uint64
	unread     []byte
	// method is that of the call under way, and patient its packet if it may come too early.
	method  string
	patient []byte

	mu        sync.Mutex
	subject   span
	lastReply []byte
	broken    error
}

var errRequest = refusal{errors.New("the HDFS client library sent a request of an unknown form: build with the version in go.mod")}

// once returns a dial function that gives c a single time. The cluster reconnects, not the library.
func (c *rpcConn) once() func(context.Context, string, string) (net.Conn, error) {
	var dialed atomic.Bool
	return func(context.Context, string, string) (net.Conn, error) {
		if dialed.Swap(true) {
			return nil, net.ErrClosed
		}
		return c, nil
	}
}

// A span is a folder, or some bytes of a file.
type span struct {
	path           string
	offset, length uint64
}

// redirect makes the library's next listings and reads of "/" go to subject.
func (c *rpcConn) redirect(subject span) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.subject = subject
}

func (c *rpcConn) Write(packet []byte) (int, error) {
	c.mu.Lock()
	amended, err := c.amend(packet)
	c.mu.Unlock()
	if err == nil {
		_, err = c.Conn.Write(amended)
	}
	if err != nil {
		return 0, c.fail(err)
	}
	return len(packet), nil
}

func (c *rpcConn) fail(err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.broken == nil {
		c.broken = err
	}
	return err
}

func (c *rpcConn) amend(packet []byte) ([]byte, error) {
	if bytes.HasPrefix(packet, []byte(connectionPreamble)) {
		return packet, nil
	}
	parts := splitPacket(packet)
	if len(parts) < 2 {
		return nil, errRequest
	}
	callID, _ := field(parts[0], 3)
	switch id := protowire.DecodeZigZag(callID); {
	case id == saslCallID:
		return packet, c.noteAgreement(parts[0], parts[1])
	case id < 0: // the connection's context
	case len(parts) != 3:
		return nil, errRequest
	default:
		_, method := field(parts[1], 1)
		if c.method, c.patient = string(method), nil; !c.inBackground() {
			c.lastReply = nil
		}
		if c.method == "addBlock" || c.method == "complete" {
			c.patient = slices.Clone(packet)
		}
		// In protobuf, the last value of a field wins.
		request := slices.Clip(parts[2])
		switch string(method) {
		case "rename2":
			request = appendNumber(request, 3, 0) // overwriteDest
		case "create":
			request = appendNumber(request, 4, createFlag|shouldReplicate)
		case "getListing":
			request = appendNumber(appendBytes(request, 1, []byte(c.subject.path)), 3, 1) // src, needLocation
		case "getBlockLocations":
			length := uint64(wholeFile)
			if _, path := field(request, 1); string(path) == "/" {
				request, length = appendNumber(appendBytes(request, 1, []byte(c.subject.path)), 2, c.subject.offset), c.subject.length
			}
			request = appendNumber(request, 3, length)
		}
		packet = joinPacket(parts[0], parts[1], request)
	}
	return c.protect(packet)
}

// inBackground is true during the lease renewals that the library makes on its own.
func (c *rpcConn) inBackground() bool { return c.method == "renewLease" }

// noteAgreement reads the protection from the client's last SASL message (RFC 4752, 3.1).
// The library accepts all that the server offers, and the server then takes the strongest.
func (c *rpcConn) noteAgreement(header, message []byte) error {
	if state, _ := field(message, 2); state != saslResponse {
		return nil
	}
	_, token := field(message, 3)
	if len(token) <= wrapHeaderLength {
		return errRequest
	}
	if protection(token[wrapHeaderLength]) < c.required {
		return denied("the name node offers less protection than hadoop.rpc.protection asks for")
	}
	c.agreed, c.saslHeader = protection(token[wrapHeaderLength]), slices.Clone(header)
	return nil
}

// protect puts a packet into a GSS wrap token (RFC 4121, 4.2.6.2), if that was agreed.
func (c *rpcConn) protect(packet []byte) ([]byte, error) {
	if c.agreed < integrity {
		return packet, nil
	}
	cipher, err := crypto.GetEtype(c.key.KeyType)
	if err != nil {
		return nil, err
	}
	c.sequence++
	var token []byte
	if c.agreed >= privacy {
		const sealed = 0x02
		header := binary.BigEndian.AppendUint64([]byte{0x05, 0x04, sealed, 0xff, 0, 0, 0, 0}, c.sequence)
		_, token, err = cipher.EncryptMessage(c.key.KeyValue, slices.Concat(packet, header), keyusage.GSSAPI_INITIATOR_SEAL)
		token = slices.Concat(header, token)
	} else {
		signed := gssapi.WrapToken{EC: uint16(cipher.GetHMACBitLength() / 8), SndSeqNum: c.sequence, Payload: packet}
		if err = signed.SetCheckSum(c.key, keyusage.GSSAPI_INITIATOR_SEAL); err == nil {
			token, err = signed.Marshal()
		}
	}
	return joinPacket(c.saslHeader, appendBytes(appendNumber(nil, 2, saslWrap), 3, token)), err
}

func (c *rpcConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		err := c.receive()
		for waited := time.Duration(0); err == nil && c.isEarly() && waited < callTimeout; {
			pause := min(time.Millisecond+waited/2, time.Second)
			waited += pause
			if err = c.sendAgain(pause); err == nil {
				err = c.receive()
			}
		}
		if err != nil {
			c.unread = nil
			return 0, c.fail(err)
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *rpcConn) receive() error {
	var prefix [4]byte
	if _, err := io.ReadFull(c.Conn, prefix[:]); err != nil {
		return err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > maxResponse {
		return refusal{fmt.Errorf("%s is not a name node's RPC port", c.RemoteAddr())}
	}
	reply := make([]byte, len(prefix)+int(length))
	if _, err := io.ReadFull(c.Conn, reply[copy(reply, prefix[:]):]); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.unread = reply; !c.inBackground() {
		c.lastReply = reply
	}
	return nil
}

// isEarly reports whether the name node has yet to hear of a file's blocks. The library would
// give up, or ask again without naming the last block, which never succeeds.
func (c *rpcConn) isEarly() bool {
	if c.patient == nil {
		return false
	}
	class, _, _ := c.lastFailure()
	if c.method == "complete" {
		done, _ := field(c.lastResult(), 1)
		return class == "" && done == 0
	}
	return strings.HasSuffix(class, ".NotReplicatedYetException")
}

func (c *rpcConn) sendAgain(pause time.Duration) error {
	time.Sleep(pause)
	packet, err := c.protect(c.patient)
	if err == nil {
		_, err = c.Conn.Write(packet)
	}
	return err
}

// forgetReply keeps one operation's exception from explaining the next one's failure.
func (c *rpcConn) forgetReply() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastReply = nil
}

// lastFailure gives the exception in the latest reply, and what broke the connection.
func (c *rpcConn) lastFailure() (class, message string, broken error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	parts := c.replyParts()
	if len(parts) == 0 {
		return "", "", c.broken
	}
	_, name := field(parts[0], 4)
	_, text := field(parts[0], 5)
	return string(name), string(text), c.broken
}

// lastResult gives the body of the latest reply, or nil.
func (c *rpcConn) lastResult() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if parts := c.replyParts(); len(parts) == 2 {
		return parts[1]
	}
	return nil
}

func (c *rpcConn) replyParts() [][]byte {
	parts := splitPacket(c.lastReply)
	if len(parts) == 2 && c.agreed >= integrity {
		return splitPacket(c.unprotect(parts[1]))
	}
	return parts
}

func (c *rpcConn) unprotect(message []byte) []byte {
	var token gssapi.WrapToken
	if _, wrapped := field(message, 3); token.Unmarshal(wrapped, true) != nil {
		return nil
	} else if c.agreed < privacy {
		return token.Payload
	}
	const leastCiphertext = 64 // gokrb5 does not check for a shorter one.
	if len(token.Payload) < leastCiphertext {
		return nil
	}
	plain, _ := crypto.DecryptMessage(token.Payload, c.key, keyusage.GSSAPI_ACCEPTOR_SEAL)
	return plain
}
