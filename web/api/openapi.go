package api

import (
	"cmp"
	_ "embed"
	"sync"

	"github.com/gofiber/fiber/v2"
	"go.yaml.in/yaml/v3"
)

var (
	//go:embed openapi/paths.yaml
	describedPaths []byte
	//go:embed openapi/components.yaml
	describedComponents []byte
)

var description = sync.OnceValues(func() ([]byte, error) {
	var document map[string]any
	err := cmp.Or(yaml.Unmarshal(describedPaths, &document), yaml.Unmarshal(describedComponents, &document))
	if err != nil {
		return nil, err
	}
	return marshal(document)
})

// DescriptionRoute serves the API's description in OpenAPI 3.1.
func DescriptionRoute() Route {
	return Route{fiber.MethodGet, "/openapi.json", public, func(r *Request) error {
		body, err := description()
		if err != nil {
			return err
		}
		return sendJSON(r.Ctx, fiber.StatusOK, body)
	}}
}
