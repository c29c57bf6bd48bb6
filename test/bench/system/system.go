// Package system starts what the benchmark compares, and reads what it uses.
package system

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"sluice/test/rig/child"
)

// Role says how a system's figures are read.
type Role string

const (
	Product  Role = "product"
	Baseline Role = "baseline" // another build of Sluice
	Peer     Role = "peer"     // ratios are to the best of these
	Limit    Role = "limit"    // does less than the job, to show what HTTP alone costs
)

// System is one way of doing the job. All serve the same routes, and take
// Sluice's environment variables.
type System struct {
	Name, Title string
	Store       string // Sluice only
	Role        Role
	JIT         bool // compiles as it runs, so it needs a longer warm-up
	redis       bool
	command     func(Programs) []string
}

var (
	SluiceRedis = System{
		Name: "sluice-redis", Title: "Sluice on Redis", Store: "Redis",
		Role: Product, redis: true, command: gateway,
	}
	SluiceEmbedded = System{
		Name: "sluice-embedded", Title: "Sluice, embedded", Store: "embedded",
		Role: Product, command: gateway,
	}
	BullMQ = System{
		Name: "bullmq", Title: "Fastify + BullMQ + undici",
		Role: Peer, JIT: true, redis: true, command: node("bullmq.ts"),
	}
	RSMQ = System{
		Name: "rsmq", Title: "Fastify + RSMQ + undici",
		Role: Peer, JIT: true, redis: true, command: node("rsmq.ts"),
	}
	Asynq = System{
		Name: "asynq", Title: "Fiber + asynq + net/http",
		Role: Peer, redis: true, command: fiber("asynq"),
	}
	Relay = System{Name: "relay", Title: "Relay that stores nothing", Role: Limit, command: fiber("relay")}

	All = []System{SluiceRedis, SluiceEmbedded, BullMQ, RSMQ, Asynq, Relay}
)

// AsBaseline is the same set-up of Sluice, run from [Programs.Baseline].
func (s System) AsBaseline() System {
	s.Name += "-baseline"
	s.Title = BaselineTitle(s.Title)
	s.Role = Baseline
	s.command = func(p Programs) []string { return []string{p.Baseline} }
	return s
}

// BaselineTitle is the title of the system with which one of this title is compared.
func BaselineTitle(title string) string { return title + ", baseline" }

// Programs says where the systems are. Its tags make it a group of flags.
type Programs struct {
	Gateway   string   `type:"path" default:"bin/gateway" help:"The Sluice binary to measure."`
	Baseline  string   `type:"existingfile" placeholder:"PATH" help:"Another Sluice binary to compare it with."`
	Fiber     string   `type:"path" default:"bin/bench/fiber" help:"The binary built from peers/fiber."`
	NodePeers string   `type:"path" default:"test/bench/peers/node" help:"The Node peers and their packages."`
	Env       []string `sep:"none" placeholder:"NAME=VALUE" help:"A variable for the systems, which inherit none."`
	Scratch   string   `type:"path" default:"bin/bench" help:"For the stores' files. On tmpfs a sync costs nothing."`
}

func gateway(p Programs) []string { return []string{p.Gateway} }

func node(file string) func(Programs) []string {
	return func(p Programs) []string { return []string{"node", filepath.Join(p.NodePeers, file)} }
}

func fiber(name string) func(Programs) []string {
	return func(p Programs) []string { return []string{p.Fiber, name} }
}

// Instance is a running system, with a store of its own.
type Instance struct {
	Addr, Token string
	RSMQAddr    string // serves rest-rsmq's routes, if the system has them

	dir     string
	cmd     *exec.Cmd
	service *child.Process
	redis   *redisServer // nil if the system needs none
}

// Start runs the system on an empty store. appendfsync is for its Redis.
func (s System) Start(programs Programs, appendfsync string) (*Instance, error) {
	if err := os.MkdirAll(programs.Scratch, 0o750); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(programs.Scratch, s.Name+"-")
	if err != nil {
		return nil, err
	}
	in := &Instance{Token: rand.Text() + rand.Text(), dir: dir}
	if err := in.start(s, programs, appendfsync); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", s.Name, err), in.Close())
	}
	return in, nil
}

func (in *Instance) start(s System, programs Programs, appendfsync string) error {
	port, err := child.FreePort()
	if err != nil {
		return err
	}
	in.Addr = fmt.Sprint("127.0.0.1:", port)
	env := []string{fmt.Sprint("API_PORT=", port), "API_TOKEN=" + in.Token, "DATA_DIR=" + in.dir, "NODE_ENV=production"}
	in.RSMQAddr = in.Addr
	if s.Role == Product || s.Role == Baseline {
		if port, err = child.FreePort(); err != nil {
			return err
		}
		in.RSMQAddr = fmt.Sprint("127.0.0.1:", port)
		env = append(env, "RSMQ_LISTEN="+in.RSMQAddr)
	}
	if s.redis {
		if in.redis, err = startRedis(in.dir, appendfsync); err != nil {
			return err
		}
		env = append(env, "REDIS_URL=redis://"+in.redis.addr)
	}
	args := s.command(programs)
	in.cmd = exec.Command(args[0], args[1:]...)
	in.cmd.Env = slices.Concat(env, programs.Env)
	if in.service, err = child.Start(in.cmd); err != nil {
		return err
	}
	_, err = in.service.Line(`"msg":"listening"`)
	return err
}

// Command runs one of Sluice's commands with the gateway's settings, and returns the CPU that it used.
func (in *Instance) Command(ctx context.Context, args ...string) (time.Duration, error) {
	cmd := exec.CommandContext(ctx, in.cmd.Path, args...)
	cmd.Env = in.cmd.Env
	if output, err := cmd.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// Path names a file that is deleted with the store.
func (in *Instance) Path(name string) string { return filepath.Join(in.dir, name) }

// LogTail is the end of the system's log, to explain a failed run.
func (in *Instance) LogTail() string {
	log := in.service.Output()
	return log[max(0, len(log)-2000):]
}

// Close kills the system and deletes its store.
func (in *Instance) Close() error {
	if in.service != nil {
		in.service.Kill()
	}
	if in.redis != nil {
		in.redis.process.Kill()
	}
	return os.RemoveAll(in.dir)
}
