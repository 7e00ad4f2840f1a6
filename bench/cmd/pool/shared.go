package main

import "github.com/dima/dima/bench/internal/harness"

const queueBatches = 8

func sharedFill(j harness.Job) {
	p := newPool[value](true)
	passes := make([]harness.Pass, j.Threads)
	for i := range passes {
		passes[i] = fillAndDrain(p, j.Live)
	}
	j.TimeTogether(passes)
}

func handoff(j harness.Job) {
	j.TimeTogether(producersAndConsumers(newPool[value](true), j.Threads, j.Live))
}

// producersAndConsumers gives each producer a bounded queue to its own consumer.
func producersAndConsumers(p *pool[value], pairs, batchSize int) (passes []harness.Pass) {
	for range pairs {
		empty, full := make(chan []ref[value], queueBatches), make(chan []ref[value], queueBatches)
		for range queueBatches {
			empty <- newRefs(batchSize)
		}
		produce := func() int {
			batch := <-empty
			fillAll(p, batch)
			full <- batch
			return 0
		}
		consume := func() int {
			batch := <-full
			drainAll(batch)
			empty <- batch
			return batchSize
		}
		passes = append(passes, produce, consume)
	}
	return passes
}
