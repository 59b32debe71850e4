package yarn

import (
	"context"
	"errors"
	"regexp"
	"strconv"

	"github.com/jobdrop/jobdrop/internal/fault"
	"github.com/jobdrop/jobdrop/internal/hadoop"
	"github.com/jobdrop/jobdrop/internal/hadoop/conf"
	"github.com/jobdrop/jobdrop/internal/hadoop/pb"
)

// containerSize is a container's resource request.
type containerSize struct{ memoryMB, cores int64 }

// readContainerSizes returns the sizes of a job's ApplicationMaster and of its map tasks.
func readContainerSizes(c *conf.Conf) (master, task containerSize, err error) {
	if master, err = readContainerSize(c, masterPrefix+"resource.mb", masterPrefix+"resource.cpu-vcores", masterPrefix+"resource.", 1536); err != nil {
		return master, task, err
	}
	task, err = readContainerSize(c, "mapreduce.map.memory.mb", "mapreduce.map.cpu.vcores", "mapreduce.map.resource.", 1024)
	return master, task, err
}

var (
	quantityPattern = regexp.MustCompile(`^([0-9]{1,9}) ?(|M|Mi|G|Gi)$`)
	unitMB          = map[string]float64{"": 1, "Mi": 1, "Gi": 1 << 10, "M": 1e6 / (1 << 20), "G": 1e9 / (1 << 20)}
)

// readContainerSize prefers the resource-type keys under typedPrefix to memoryKey and coresKey, as the Java client
// does.
func readContainerSize(c *conf.Conf, memoryKey, coresKey, typedPrefix string, defaultMB int64) (containerSize, error) {
	if c.Has(typedPrefix + "vcores") {
		coresKey = typedPrefix + "vcores"
	}
	cores, err := c.Int(coresKey, 1)
	if err != nil {
		return containerSize{}, err
	}
	for _, key := range []string{typedPrefix + "memory-mb", typedPrefix + "memory"} {
		if !c.Has(key) {
			continue
		}
		match := quantityPattern.FindStringSubmatch(c.Get(key))
		if match == nil {
			return containerSize{}, fault.New(fault.BadDescriptor, "%s is %q", key, c.Get(key)).WithHint("give a size such as 2048 or 2Gi")
		}
		n, err := strconv.ParseFloat(match[1], 64)
		return containerSize{int64(n * unitMB[match[2]]), cores}, err
	}
	memoryMB, err := c.Int(memoryKey, defaultMB)
	if memoryMB <= 0 {
		memoryMB = defaultMB
	}
	return containerSize{memoryMB, cores}, err
}

// CountDriverSlots implements hadoop.Scheduler. Each driver plus one child's ApplicationMaster must fit in the queue's
// ApplicationMaster share, and those plus one task in the queue's guaranteed memory.
func (s *Scheduler) CountDriverSlots(ctx context.Context, queue string) (int, error) {
	master, task, err := readContainerSizes(s.Site)
	if err != nil {
		return 0, err
	}
	nodes, err := listRunningNodes(ctx, s.rm)
	if err != nil {
		return 0, err
	}
	capacity, masterShare, err := s.getQueueShares(ctx, queue)
	if err != nil {
		return 0, err
	}
	var queueMB float64
	for _, node := range nodes {
		queueMB += float64(node.memoryMB) * capacity
	}
	step := getPositiveInt(s.Site, "yarn.scheduler.minimum-allocation-mb", 1024)
	roundUpMB := func(memoryMB int64) float64 { return float64((memoryMB + step - 1) / step * step) }
	masters := roundUpMB(master.memoryMB+task.memoryMB) + roundUpMB(master.memoryMB)
	return max(1, int(min(queueMB*masterShare/masters, queueMB/(masters+roundUpMB(task.memoryMB))))), nil
}

// getQueueShares returns the fraction of the cluster that queue has, and the fraction of that for ApplicationMasters.
func (s *Scheduler) getQueueShares(ctx context.Context, queue string) (capacity, masterShare float64, err error) {
	if queue == "" {
		queue = getQueueName(s.Site)
	}
	reply, err := s.call(ctx, "getQueueInfo", pb.New().String(1, queue))
	if _, refused := errors.AsType[*hadoop.RemoteError](err); refused && !errors.Is(err, hadoop.ErrUnavailable) {
		return 0, 0, nil // the first submit either creates the queue or is refused
	}
	if err != nil {
		return 0, 0, err
	}
	info := reply.Message(1)
	for partition := range info.Repeated(12) {
		if m := partition.Message(); m.String(1) == "" {
			return float64(m.Message(2).Float(2)), float64(m.Message(2).Float(5)), reply.Err()
		}
	}
	// Only the capacity scheduler has partitions. 0.5 is the fair scheduler's default.
	return float64(info.Float(2)), 0.5, reply.Err()
}
