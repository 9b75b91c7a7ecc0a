package judge

import "fmt"

// DidNotRepeat is the verdict on a run that failed, and whose replay differed in some way.
func DidNotRepeat(failure error, difference string, overlaid bool) Verdict {
	return Verdict{Err: failure}.Doubted(fmt.Errorf("%w, since this failure did not repeat", ErrNondeterministic),
		fmt.Sprintf("When the same choices were made again, %s.\n%s", difference, causesOfNondeterminism(overlaid)))
}

// Strayed is that on a run that had no failure, and did not go as an earlier one with the same choices.
func Strayed(how string, overlaid bool) Verdict {
	return Inconclusive(fmt.Errorf("%w: the same choices %s", ErrNondeterministic, how), causesOfNondeterminism(overlaid))
}

func causesOfNondeterminism(overlaid bool) string {
	const always = `The usual causes:
  - state that outlives a run, such as a variable declared outside the scenario
  - the real world: files, the environment, goroutines from outside the scenario
  - a range over a map whose keys are pointers`
	if overlaid {
		return always
	}
	return always + `
  - random numbers, a range over a map, or a select with several cases ready
  - two goroutines or timers that race within one step
The overlay controls the last two. ` + MainAdvice
}
