package dispatcher

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/cespare/xxhash/v2"
	"github.com/natefinch/atomic"

	"github.com/nacron/nacron/internal/tasklist/source"
	"github.com/nacron/nacron/pkg/nacos"
)

const cacheFormat = 1

// cachedInstances is a service's last known instances on disk. A list alone would not do for a start while Nacos
// is down: its runs would have nowhere to go.
type cachedInstances struct {
	Format    int              `json:"format"`
	Instances []cachedInstance `json:"instances"`
}

type cachedInstance struct {
	IP       string            `json:"ip"`
	Port     int               `json:"port"`
	Weight   float64           `json:"weight"`
	Metadata map[string]string `json:"metadata"`
}

// instanceCache is the file of one service's instances. With an empty path there is none.
type instanceCache struct{ path string }

// newInstanceCache names it after the first list's. A service's name may be too long for a file's.
func newInstanceCache(listPath, service string) instanceCache {
	if listPath == "" {
		return instanceCache{}
	}
	return instanceCache{fmt.Sprintf("%s.%016x.instances", strings.TrimSuffix(listPath, ".json"), xxhash.Sum64String(service))}
}

func (c instanceCache) write(instances []nacos.Instance) error {
	if c.path == "" {
		return nil
	}
	file := cachedInstances{Format: cacheFormat}
	for _, in := range instances {
		file.Instances = append(file.Instances, cachedInstance(in))
	}
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return atomic.WriteFile(c.path, bytes.NewReader(content))
}

func (c instanceCache) read() ([]nacos.Instance, error) {
	if c.path == "" {
		return nil, nil
	}
	content, err := source.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var file cachedInstances
	if err == nil {
		err = json.Unmarshal(content, &file)
	}
	if err == nil && file.Format != cacheFormat {
		err = fmt.Errorf("it has format %d, and this release reads %d", file.Format, cacheFormat)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.path, err)
	}
	instances := make([]nacos.Instance, len(file.Instances))
	for i, in := range file.Instances {
		instances[i] = nacos.Instance(in)
	}
	return instances, nil
}
