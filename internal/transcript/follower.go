package transcript

// Follower reads one run's transcripts as they grow. It needs no closing, and is not safe for concurrent use.
type Follower struct {
	tail    *Tail
	summary Summary
}

// Follow returns a Follower of all that is written after the mark.
func (m *Mark) Follow() *Follower { return &Follower{tail: m.Tail()} }

// Poll reads what is new and returns the run's state.
func (f *Follower) Poll() (Snapshot, error) {
	progress, err := f.tail.Read(&f.summary)
	if err != nil {
		return Snapshot{}, err
	}
	return f.summary.Snapshot(progress), nil
}
