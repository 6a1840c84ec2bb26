library(ggplot2)

plot <- ggplot(read.csv("growth.csv"), aes(year, ppm)) +
  geom_smooth(method = "lm", formula = y ~ x, colour = "#d55e00", fill = "grey85") +
  geom_point(colour = "#0072b2") +
  labs(x = NULL, y = "Growth (ppm a year)") +
  theme_minimal(base_size = 12)
ggsave("growth.png", plot, width = 7, height = 3.6, dpi = 200, bg = "white")
