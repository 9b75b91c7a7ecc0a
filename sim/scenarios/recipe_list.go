package scenarios

func recipeScenarios() []Scenario {
	return []Scenario{
		{Name: "mutex", About: "three processes take turns under recipes.Mutex", Run: mutex("a", "b", "c")},
	}
}
