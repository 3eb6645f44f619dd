// A client on onnxruntime_go.
package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	ort "github.com/yalue/onnxruntime_go"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	ort.SetSharedLibraryPath(os.Getenv("REAL_ONNXRUNTIME"))
	must(0, ort.InitializeEnvironment())
	defer ort.DestroyEnvironment()
	names := []string{"input_ids", "attention_mask", "token_type_ids"}
	session := must(ort.NewDynamicAdvancedSession(os.Args[1], names, []string{"last_hidden_state"}, nil))
	defer session.Destroy()

	var ids, mask, types [16]int64
	for i := range ids {
		ids[i], mask[i] = int64(2000+i), 1
	}
	var inputs []ort.Value
	for _, row := range [][]int64{ids[:], mask[:], types[:]} {
		inputs = append(inputs, must(ort.NewTensor(ort.NewShape(1, 16), row)))
	}
	times := make([]float64, must(strconv.Atoi(os.Args[2])))
	var result []float32
	for i := range times {
		start := time.Now()
		outputs := []ort.Value{nil}
		must(0, session.Run(inputs, outputs))
		result = slices.Clone(outputs[0].(*ort.Tensor[float32]).GetData()[:8])
		must(0, outputs[0].Destroy())
		times[i] = time.Since(start).Seconds()
	}
	slices.Sort(times)
	fmt.Print(times[len(times)/2])
	for _, number := range result {
		fmt.Print(" ", number)
	}
}
