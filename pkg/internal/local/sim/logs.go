package sim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/farpod/farpod/pkg/internal/store/kv"
)

const (
	streamPartition = "streams"
	maxEventBytes   = 262_118
	maxPageBytes    = 1 << 20
	maxPageEvents   = 10_000
	eventOverhead   = 26
)

// A stream's events are numbered from 0. Its head says how many there are.
type streamHead struct {
	Name    string
	Count   int
	Written time.Time
}

type logEvent struct {
	Timestamp int64  `json:"timestamp"`
	Message   string `json:"message"`
}

func eventPartition(stream string) string { return "log " + stream }
func eventSort(n int) string              { return fmt.Sprintf("%012d", n) }

// logWriter is the awslogs driver: an event for each line.
type logWriter struct {
	*AWS
	head    streamHead
	partial []byte
}

func (a *AWS) openLog(c containerDefinition, taskID string) *logWriter {
	options := c.LogConfiguration.Options
	name := options["awslogs-group"] + ":" + options["awslogs-stream-prefix"] + "/" + c.Name + "/" + taskID
	return &logWriter{AWS: a, head: streamHead{Name: name}}
}

func (w *logWriter) Write(b []byte) (int, error) {
	w.partial = append(w.partial, b...)
	var lines [][]byte
	for line, rest, ok := cutEvent(w.partial); ok; line, rest, ok = cutEvent(rest) {
		lines, w.partial = append(lines, line), rest
	}
	w.store(lines)
	return len(b), nil
}

// cutEvent takes a line, or as much of a long one as an event holds without cutting a character.
func cutEvent(text []byte) (event, rest []byte, ok bool) {
	if line, rest, found := bytes.Cut(text, []byte("\n")); len(line) <= maxEventBytes {
		return line, rest, found
	}
	end := maxEventBytes
	for !utf8.RuneStart(text[end]) && end > maxEventBytes-utf8.UTFMax+1 {
		end--
	}
	return text[:end], text[end:], true
}

func (w *logWriter) close() {
	if len(w.partial) > 0 {
		w.store([][]byte{w.partial})
	}
}

func (w *logWriter) store(lines [][]byte) {
	if len(lines) == 0 {
		return
	}
	head := streamHead{Name: w.head.Name, Count: w.head.Count, Written: time.Now()}
	var writes []kv.Write
	for _, line := range lines {
		writes = append(writes, put(eventPartition(head.Name), eventSort(head.Count), logEvent{Timestamp: head.Written.UnixMilli(), Message: string(line)}))
		head.Count++
	}
	if err := w.persist(append(writes, put(streamPartition, head.Name, head))...); err != nil {
		w.options.Log.Error("container output not stored", "stream", head.Name, "error", err)
		return
	}
	w.head = head
}

func (a *AWS) expireLogs(ctx context.Context) error {
	var expired []streamHead
	err := loadAll(ctx, a.options.DB, streamPartition, func(head *streamHead) {
		if time.Since(head.Written) > a.options.LogRetention {
			expired = append(expired, *head)
		}
	})
	for _, head := range expired {
		writes := []kv.Write{remove(kv.Key{Partition: streamPartition, Sort: head.Name})}
		for n := range head.Count {
			writes = append(writes, remove(kv.Key{Partition: eventPartition(head.Name), Sort: eventSort(n)}))
		}
		err = cmp.Or(err, a.persist(writes...))
	}
	return err
}

type logsRequest struct {
	LogGroupName, LogStreamName, NextToken string
	StartFromHead                          bool
	StartTime, EndTime                     int64
	Limit                                  int
}

type logsReply struct {
	Events   []logEvent `json:"events"`
	Forward  string     `json:"nextForwardToken"`
	Backward string     `json:"nextBackwardToken"`
}

// A token is a direction and a position between events: "f/3" reads on from event 3, "b/3" back from event 2.
func (a *AWS) getLogEvents(in logsRequest, _ call) (logsReply, error) {
	ctx, stream := context.Background(), in.LogGroupName+":"+in.LogStreamName
	head, err := kv.Load[streamHead](ctx, a.options.DB, kv.Key{Partition: streamPartition, Sort: stream})
	if err != nil {
		return logsReply{}, err
	}
	if !head.Exists() {
		return logsReply{}, refuse("ResourceNotFoundException", "The specified log stream does not exist.")
	}
	count, forward, at := head.Value.Count, in.StartFromHead, 0
	if !forward {
		at = count
	}
	if in.NextToken != "" {
		direction, digits, _ := strings.Cut(in.NextToken, "/")
		if at, err = strconv.Atoi(digits); err != nil || at < 0 || at > count || (direction == "f") != forward {
			return logsReply{}, refuse("InvalidParameterException", "The specified nextToken is invalid.")
		}
	}
	if in.Limit < 0 || in.Limit > maxPageEvents {
		return logsReply{}, refuse("InvalidParameterException", "limit must be from 1 to %d.", maxPageEvents)
	}

	read := func(n int) logEvent {
		stored, readErr := kv.Load[logEvent](ctx, a.options.DB, kv.Key{Partition: eventPartition(stream), Sort: eventSort(n)})
		if readErr != nil {
			err = readErr
			return logEvent{}
		}
		return stored.Value
	}
	first := sort.Search(count, func(n int) bool { return read(n).Timestamp >= in.StartTime })
	if in.EndTime > 0 {
		count = sort.Search(count, func(n int) bool { return read(n).Timestamp >= in.EndTime })
	}
	if !forward {
		at = min(at, count)
	}
	from, to := max(at, first), max(at, first)
	events, size := []logEvent{}, 0
	for len(events) < cmp.Or(in.Limit, maxPageEvents) && size < maxPageBytes && (forward && to < count || !forward && from > first) {
		if forward {
			events, to = append(events, read(to)), to+1
		} else {
			events, from = append(events, read(from-1)), from-1
		}
		size += len(events[len(events)-1].Message) + eventOverhead
	}
	if !forward {
		slices.Reverse(events)
	}
	return logsReply{Events: events, Forward: "f/" + strconv.Itoa(to), Backward: "b/" + strconv.Itoa(from)}, err
}
