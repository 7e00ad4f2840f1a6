package hashmap_test

import (
	"fmt"
	"log"

	"github.com/dima/dima/hashmap"
)

func Example() {
	type order struct{ Price, Quantity int }
	orders, err := hashmap.New[string, order](&hashmap.Options{LimitBytes: 64 << 20})
	if err != nil {
		log.Fatal(err)
	}
	defer orders.Close()

	for i, id := range []string{"a-1", "a-2"} {
		if err := orders.Set(id, order{Price: 100 + i, Quantity: 5}); err != nil {
			log.Fatal(err)
		}
	}
	orders.Delete("a-1")
	for id, o := range orders.All() {
		fmt.Println(id, o)
	}
	fmt.Println(orders.Get("a-1"))
	// Output:
	// a-2 {101 5}
	// {0 0} false
}
